"""The input grid and the outputs of the damage network, shared by training and inference.

The grid is a RAS-aligned cube. Lengths are in radii of gyration of the segmentation, so the
network does not depend on the stomach's size.
"""

GRID_SIZE, GRID_HALF_WIDTH = 64, 2.5
GRID_SPACING = 2 * GRID_HALF_WIDTH / GRID_SIZE
# The antrum extends farthest from the centroid, to the right and inferiorly.
GRID_CENTER_OFFSET = (0.55, 0.0, -0.15)
# Context channels, at half resolution: oesophagus, duodenum, given GEJ, given pylorus.
CONTEXT_SIZE, CONTEXT_CHANNEL_COUNT = GRID_SIZE // 2, 4
LANDMARK_CHANNEL_SD = 0.2
# Scales of the Gaussian mixture over landmark positions, which has one component for each point.
LANDMARK_OFFSET_SCALE, LANDMARK_SD_SCALE, LANDMARK_MIN_SD = 0.4, 0.15, 0.05

SHAPE_CLASSES = ("supine", "turned", "mirrored", "flattened", "other_organ", "sleeve")
QUANTILE_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
# Damage of at least this fraction of the whole stomach's volume counts as present: missing,
# then extraneous. An attached oesophagus has little volume, but it moves the GEJ.
MIN_DAMAGE_FRACTIONS = (0.05, 0.012)
# Slices of the global output. The quantiles are of three values: the logarithm of whole over
# segmented volume, and the missing and the extraneous volume as fractions of the whole.
CLASS_LOGITS, DAMAGE_LOGITS, QUANTILES = slice(0, 6), slice(6, 8), slice(8, 23)
GLOBAL_OUTPUT_COUNT = 23
