"""From rows to a trained network and its diagnostics."""
