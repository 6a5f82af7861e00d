"""One reader for each format. Each gives an Arrow table, and leaves its meaning to the schema."""
