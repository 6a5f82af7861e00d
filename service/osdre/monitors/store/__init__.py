"""Monitors in a SQL database."""
