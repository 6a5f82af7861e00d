"""The outlier score: the density, joined with what a density in normal scores cannot see."""
