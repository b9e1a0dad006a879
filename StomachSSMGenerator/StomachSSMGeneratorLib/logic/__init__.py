"""One controller for each section of the panel, connected by `module_logic`. No Qt."""
