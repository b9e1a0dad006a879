"""Exporting a fit, a plan or the model in the formats of other programs."""
