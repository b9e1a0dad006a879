"""The normalized grid on which training shapes are stored.

Positions are RAS, relative to the shape's centroid, in units of its radius of gyration.
"""

from typing import NamedTuple

import numpy as np

from stomach_ssm.core.arrays import FloatArray
from stomach_ssm.geometry.occupancy import compute_occupancy, compute_volume_moments

SOURCE_SIZE, SOURCE_HALF_WIDTH = 96, 3.0
SOURCE_SPACING = 2 * SOURCE_HALF_WIDTH / SOURCE_SIZE
# Rows of a shape's key points. The normals of the first three are stored too.
GEJ, PYLORUS, FUNDUS = 0, 1, 2
CENTER_LINE, LESSER_CURVATURE = slice(3, 13), slice(13, 21)
KEY_POINT_COUNT = 21
# Values of the neighbor label grid.
OESOPHAGUS, DUODENUM, SOLID_ORGAN = 1, 2, 3
# Values of an archive row's `kind`.
REAL_STOMACH, MODEL_SAMPLE, OTHER_ORGAN = 0, 1, 2
FOLD_COUNT = 5


class SourceShape(NamedTuple):
    """`occupancy` is (SOURCE_SIZE,) * 3, from 0 to 255; `centroid` and `radius` are in mm."""

    occupancy: FloatArray
    centroid: FloatArray
    radius: float


def rasterize_source(points: FloatArray, area_vectors: FloatArray) -> SourceShape:
    """Normalize and rasterize a closed surface, given as (N, 3) points and area vectors in mm."""
    centroid, radius = compute_volume_moments(points, area_vectors)
    spacing_mm = SOURCE_SPACING * radius
    indices = (points - centroid) / spacing_mm + (SOURCE_SIZE - 1) / 2
    occupancy = compute_occupancy(indices, area_vectors / spacing_mm**2, SOURCE_SIZE)
    return SourceShape(np.rint(255 * occupancy).astype(np.uint8), centroid, radius)


def is_held_out(case_index: int) -> bool:
    """Whether the case at `case_index` of the sorted training directory is kept for calibration."""
    return case_index % FOLD_COUNT == 0
