"""Surgical planning on a fitted stomach."""
