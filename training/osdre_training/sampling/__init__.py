"""New rows from a trained model."""
