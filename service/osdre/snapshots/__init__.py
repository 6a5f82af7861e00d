"""What is kept of some rows, so that a result can be drawn once they are gone."""
