"""Results and settings that the Python API, the client and the routes share."""
