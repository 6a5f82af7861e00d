"""A new model from a monitor's retained rows."""
