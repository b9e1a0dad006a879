"""A mock of the Slicer application, over the real libraries of `slicer-core`."""
