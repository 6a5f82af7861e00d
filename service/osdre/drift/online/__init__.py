"""Alarms on a stream: a detector that sees every row, and when its score is news."""
