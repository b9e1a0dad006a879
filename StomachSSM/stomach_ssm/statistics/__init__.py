"""Paired comparisons, group tests and outlier detection on finished fits."""
