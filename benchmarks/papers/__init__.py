"""Measurements behind docs/reproduction.md. Run one with `python -m benchmarks.papers.NAME`."""
