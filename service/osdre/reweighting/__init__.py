"""What follows from the density ratio: importance weights, and outcomes without labels."""
