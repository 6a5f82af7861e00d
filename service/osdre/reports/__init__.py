"""Results laid out for a person."""
