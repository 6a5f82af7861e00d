"""Rows as the network reads them, and the batches that it trains on."""
