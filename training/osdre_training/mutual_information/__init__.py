"""How much one group of columns tells about another."""
