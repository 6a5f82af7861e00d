"""Loaded models, ready to answer: one, a folder of them, or one on each executor of Spark."""
