"""Synthetic stomachs: the rig, the generator and its data sets."""
