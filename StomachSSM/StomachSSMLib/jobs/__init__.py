"""Long-running tasks in a worker process. No Slicer import."""
