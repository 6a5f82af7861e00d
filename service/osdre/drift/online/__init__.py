"""Alarms on a stream: a detector that sees every row, its threshold, and what it blames."""
