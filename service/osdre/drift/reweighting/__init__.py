"""The ratio of current rows to the reference, fitted on the spot, and what follows from it."""
