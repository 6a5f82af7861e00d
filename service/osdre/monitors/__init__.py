"""Named streams of rows: their windows, their alarms, and the store that keeps them."""
