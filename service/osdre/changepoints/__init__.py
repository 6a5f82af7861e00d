"""Change points in a finished sequence."""
