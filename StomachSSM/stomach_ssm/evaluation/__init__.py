"""Model evaluation: the paper's three curves and its figures."""
