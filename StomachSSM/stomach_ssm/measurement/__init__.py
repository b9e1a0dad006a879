"""Measurements of surfaces whose vertices correspond to those of a model."""
