"""How far rows have changed: estimators of KL, and of the density ratio."""
