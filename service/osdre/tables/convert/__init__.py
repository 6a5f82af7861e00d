"""Arrow's cells → the numbers, categories and times that a model reads."""
