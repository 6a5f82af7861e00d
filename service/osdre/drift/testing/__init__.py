"""Whether rows have changed: their summary, its statistics, and the null of those."""
