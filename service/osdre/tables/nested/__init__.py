"""Objects, maps and lists within cells → columns that are named by their paths."""
