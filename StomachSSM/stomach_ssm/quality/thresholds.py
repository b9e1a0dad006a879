"""The thresholds that decide the verdict of a fit or a segmentation.

docs/method.md describes how they were set. The limits on the input itself, which apply before the
fit, are in `scan`.
"""

# Volume, for `check_volume_range`.
TYPICAL_VOLUME_RANGE_ML = (80.0, 3500.0)
PLAUSIBLE_VOLUME_RANGE_ML = (5.0, 15000.0)

# Energies of the last two rounds of the pose search, for `check_shape_plausibility`.
# A shape is atypical if either exceeds its threshold, and not a stomach if both do.
ATYPICAL_ENERGY_THRESHOLDS = (9.0, 3.3)
NON_STOMACH_ENERGY_THRESHOLDS = (10.0, 4.5)
# A scan is mirrored if its mirror image has less than this multiple of its energy. Some stomachs
# are nearly mirror-symmetric, so the ratio is stricter for one in the typical orientation.
MIRRORED_ENERGY_RATIO = 1.0
STRICT_MIRRORED_ENERGY_RATIO = 0.88
MAX_TYPICAL_ROTATION_DEG = 35.0

# Distances between fit and scan. Those in mm are multiplied by a scale factor greater than 1.
POOR_MEAN_DISTANCE_MM = 2.5
FAILED_MEAN_DISTANCE_MM = 3.0
UNMATCHED_DISTANCE_MM = 4.0
MAX_UNMATCHED_AREA_FRACTION = 0.05
MAX_LANDMARK_DISTANCE_MM = 25.0
MAX_RELATIVE_VOLUME_ERROR = 0.03

# Mode coefficients at the mean size, for `check_beta_range`.
CHECKED_MODE_COUNT = 30
MAX_BETA_SD = 5.5
MAX_BETA_NORM = 11.0

# Probabilities of the organ classifier, set on held-out training cases.
MIN_SLEEVE_PROBABILITY = 0.15
MIN_STOMACH_PROBABILITY = 0.9
# A truncated stomach is harder to classify, and its verdict is already "check".
MIN_TRUNCATED_STOMACH_PROBABILITY = 0.3
MIN_OTHER_ORGAN_PROBABILITY = 0.98
# A stomach that the scanner truncated scores far lower, even with most of it missing.
MIN_SCANNER_TRUNCATED_OTHER_ORGAN_PROBABILITY = 0.75
# The classifier's training shapes lie approximately in this range.
CLASSIFIED_VOLUME_RANGE_ML = (15.0, 3500.0)
# They include no gastric pouch, so the classifier cannot overrule the user on a smaller remnant.
MIN_CLASSIFIED_REMNANT_VOLUME_ML = 60.0

# Probabilities of the damage network, set on held-out training cases; see docs/repair.md.
MIN_SUSPECTED_DAMAGE_PROBABILITY = 0.8
# Of missing and of extraneous tissue. Lobes of a whole stomach often resemble the latter.
MIN_REPAIR_PROBABILITIES = (0.85, 0.95)
# For completion beyond a flat face. The key is `Scan.has_evident_cut`.
MIN_CUT_PROBABILITY = {False: 0.6, True: 0.02}
MIN_FLATTENED_PROBABILITY = 0.6
SURE_SUPINE_PROBABILITY = 0.8
# Above this probability of a sleeve, another organ or another orientation, that is examined too.
MAX_FOREIGN_PROBABILITY = 0.05
# The damage network takes most round sleeves for stomachs, so below this volume the organ
# classifier alone decides whether a shape is a sleeve.
MAX_SLEEVE_VOLUME_ML = 180.0
MAX_LANDMARK_RADIUS_MM = 45.0

# Segmentation of a CT, for `check_segmentation`. docs/figures.md gives the detection rates.
MIN_BOUNDARY_CONFIDENCE = 0.78
MAX_SEGMENTATION_LANDMARK_TO_SURFACE_MM = 15.0
MAX_SEGMENTATION_LANDMARK_TO_VERTEX_MM = 30.0
MAX_SEGMENTATION_ROTATION_DEG = 55.0
