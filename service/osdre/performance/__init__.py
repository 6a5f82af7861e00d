"""How well the watched model does: estimated without labels, and then beside those that come."""
