"""The fitting pipeline, from a scan file to a `Fit` with its verdict."""
