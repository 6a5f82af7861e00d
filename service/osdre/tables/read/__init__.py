"""Files, request bodies and objects in memory → Arrow tables."""
