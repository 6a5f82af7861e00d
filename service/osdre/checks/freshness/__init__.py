"""Whether rows come when they should, with times that can be right."""
