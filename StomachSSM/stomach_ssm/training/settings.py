"""The defaults of a build. NumPy is not imported, so that `--help` can show them."""

DEFAULT_BUILD_COMPONENT_COUNT = 120
DEFAULT_SYNTHETIC_SHAPE_COUNT = 1000
# docs/figures.md compares it with the paper's equal weights, and with either kind alone.
DEFAULT_REAL_WEIGHT = 0.9
