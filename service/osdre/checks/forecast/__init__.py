"""Whether something has just broken: each window, against what its stream's own past predicts."""
