"""Columns of free text, read with no language model: each text's shape, and its words."""
