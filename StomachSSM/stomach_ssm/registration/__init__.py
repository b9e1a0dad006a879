"""Optimization of shape and pose against a scan: energy, pose search and optimizers."""
