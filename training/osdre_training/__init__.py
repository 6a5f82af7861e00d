"""Train a density-ratio model in torch, and export it as a bundle that serves without torch."""

from osdre_training.fit import fit

__all__ = ["fit"]
