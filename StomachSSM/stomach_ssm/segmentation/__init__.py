"""Segmentation of the stomach in a CT."""
