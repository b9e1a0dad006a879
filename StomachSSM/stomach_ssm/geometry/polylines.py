"""Polylines, each an (N, 3) array of ordered points in mm."""

import numpy as np
from scipy import ndimage

from ..core.arrays import FloatArray, compute_row_norms


def compute_arc_lengths(polyline: FloatArray) -> FloatArray:
    """Return the (N,) arc lengths from the first point to each point."""
    return np.append(0, np.cumsum(compute_row_norms(np.diff(polyline, axis=0))))


def compute_polyline_length_mm(polyline: FloatArray) -> float:
    """Return the total arc length."""
    return float(compute_arc_lengths(polyline)[-1])


def resample_polyline(polyline: FloatArray, count: int) -> FloatArray:
    """Return `count` points at equal steps of arc length, including both end points."""
    arc_lengths = compute_arc_lengths(polyline)
    return interpolate_rows(np.linspace(0, arc_lengths[-1], count), arc_lengths, polyline)


def interpolate_rows(queries: FloatArray, knots: FloatArray, rows: FloatArray) -> FloatArray:
    """Interpolate (N, D) `rows`, given at ascending (N,) `knots`, linearly at (M,) `queries`.

    Returns an (M, D) array. Values are constant beyond the first and last knot.
    """
    return np.column_stack([np.interp(queries, knots, column) for column in rows.T])


def smooth_polyline(polyline: FloatArray, sd_points: float) -> FloatArray:
    """Apply a Gaussian filter with an SD of `sd_points` points. The end points do not move."""
    margin = int(4 * sd_points) + 1
    padded = np.pad(polyline, ((margin, margin), (0, 0)), "reflect", reflect_type="odd")
    return ndimage.gaussian_filter1d(padded, sd_points, axis=0)[margin:-margin]
