"""Faults that a backtest puts into a history, to show which of them a monitor would catch."""
