"""Tasks that run in the worker process. No Slicer import."""
