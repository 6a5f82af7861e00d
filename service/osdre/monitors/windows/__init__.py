"""How a stream is cut into windows: by periods of time, or by counting rows."""
