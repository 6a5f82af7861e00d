"""Named streams of rows on a model, and the store that keeps them."""
