"""What is kept of some rows, and what is counted in it. Nothing here judges."""
