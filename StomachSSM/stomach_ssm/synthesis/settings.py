"""The options of a data set. NumPy is not imported, so that `--help` can list them."""

DATASET_FORMATS = ("vtp", "vtk", "stl", "obj", "ply", "npz")
PRESET_NAMES = ("paper", "ct")
MAX_SHAPE_COUNT = 1_000_000
