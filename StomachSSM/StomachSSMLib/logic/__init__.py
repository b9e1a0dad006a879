"""One controller for each section of the panel. No Qt."""
