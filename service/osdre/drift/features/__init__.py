"""From a table's values to the one encoded form that all of drift reads."""
