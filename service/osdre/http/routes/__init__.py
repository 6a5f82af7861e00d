"""A route parses, calls one function and returns. A plain `def` runs off the event loop."""
