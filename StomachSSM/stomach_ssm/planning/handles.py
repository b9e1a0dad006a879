"""Points on a resection line at which the user can drag it."""

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import FloatArray
from .wall_coordinates import WallCoordinates


def find_greater_curvature_point(
    wall: WallCoordinates, vertex_distances_mm: FloatArray, distance_mm: float
) -> FloatArray:
    """Return the point of the greater curvature at `distance_mm` from one of its ends.

    `vertex_distances_mm` are the (V,) distances from that end.
    """
    distances_mm = wall.graph.interpolate_values(vertex_distances_mm, wall.greater)
    order = slice(None, None, 1 if distances_mm[0] < distances_mm[-1] else -1)
    increasing_mm = np.maximum.accumulate(distances_mm[order])
    return np.array([np.interp(distance_mm, increasing_mm, axis) for axis in wall.greater[order].T])


def find_anterior_points(
    wall: WallCoordinates, line: FloatArray, levels_mm: ArrayLike
) -> FloatArray:
    """Return the (K, 3) points of `line` on the anterior wall that are closest to `levels_mm`."""
    values = np.column_stack([wall.levels_mm, wall.is_anterior.astype(float)])
    line_levels_mm, anterior_fractions = wall.graph.interpolate_values(values, line).T
    gaps_mm = np.abs(np.subtract.outer(levels_mm, line_levels_mm))
    return line[(gaps_mm - 1e3 * anterior_fractions).argmin(axis=1)]
