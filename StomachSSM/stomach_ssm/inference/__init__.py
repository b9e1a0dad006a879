"""Neural network inference."""
