"""The input and output conventions that the CT networks and their training code share.

Both networks take `image` (1, 1, X, Y, Z) in HU on an isotropic RAS grid, `points` (1, K, 3) in
voxel indices and one-hot `point_types` (1, K, 4). They return `probabilities` (1, 4, X, Y, Z).
"""

SPACING_MM = {"locator": 5.0, "segmenter": 3.0}
# Each grid dimension must be a multiple of the networks' total stride.
GRID_MULTIPLE = 16
# Marks voxels outside the field of view, so that the edge of a scan is not taken for gas.
OUTSIDE_HU = -2000.0
CLASSES = ("background", "stomach", "oesophagus", "duodenum")
POINT_TYPES = ("wall", "opening", "inside", "outside")
