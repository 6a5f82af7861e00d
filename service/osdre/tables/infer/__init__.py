"""Which columns a model reads, and as what."""
