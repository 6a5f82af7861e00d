"""Drift given a context: each column, less what that context predicts of it."""
