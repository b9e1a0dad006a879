"""Scan-line conversion of closed planar contours into ranges of voxels."""

import numpy as np

from ..core.arrays import FloatArray, IntArray

_CENTER_TOLERANCE_PX = 0.05
_NESTING_SAMPLE_COUNT = 7


def rasterize_contours(
    contours: list[FloatArray], slice_indices: IntArray, shape: tuple[int, ...], is_xor: bool
) -> IntArray:
    """Return the sorted (M, 2) ranges of enclosed voxels, as indices in Fortran order.

    Each of `contours` is (N, 2) in pixels, on the slice in the ascending `slice_indices`. A contour
    within another is a hole, whatever its direction. Overlaps are united unless `is_xor`.
    """
    if not contours:
        return np.empty((0, 2), int)
    points, counts = np.vstack(contours), np.array(list(map(len, contours)))
    starts = np.cumsum(counts) - counts
    signs = _compute_nesting_signs(contours, points, starts, slice_indices)
    # Programs that trace a mask put each vertex on the center of a boundary pixel, which is inside.
    is_traced = not is_xor and np.abs(points - np.rint(points)).max() < _CENTER_TOLERANCE_PX
    tolerance = _CENTER_TOLERANCE_PX * is_traced
    intervals, weights = [], []
    for row_offset in (-tolerance, tolerance) if is_traced else (0,):
        vertices = np.rint(points) + np.array([0, row_offset / shape[0]]) if is_traced else points
        contour_indices, rows, columns = _intersect_rows(vertices, starts, counts, shape[1])
        margins = signs[contour_indices, None] * [-tolerance, tolerance]
        columns = np.ceil(columns + margins).clip(0, shape[0]).astype(int)
        columns[:, 1] = columns.max(axis=1, initial=0) if is_traced else columns[:, 1]
        row_starts = (slice_indices[contour_indices] * shape[1] + rows) * shape[0]
        intervals.append(row_starts[:, None] + columns)
        weights.append(signs[contour_indices])
    return combine_intervals(np.vstack(intervals), np.concatenate(weights), is_xor)


def combine_intervals(intervals: IntArray, weights: IntArray, is_xor: bool = False) -> IntArray:
    """Return the sorted, disjoint ranges where the sum of `weights` is nonzero, or odd."""
    order = np.argsort(intervals.ravel(), kind="stable")
    boundaries = intervals.ravel()[order]
    sums = np.cumsum(np.outer(weights, [1, -1]).ravel()[order])
    is_last = np.diff(boundaries, append=-1) != 0
    is_inside = (sums % 2 if is_xor else sums)[is_last] != 0
    return boundaries[is_last][np.diff(is_inside, prepend=False)].reshape(-1, 2)


def _intersect_rows(
    points: FloatArray, starts: IntArray, counts: IntArray, row_count: int
) -> tuple[IntArray, IntArray, FloatArray]:
    """Return the contour index, the row and the (M, 2) columns of each span within a contour."""
    next_indices = np.arange(1, len(points) + 1)
    next_indices[starts + counts - 1] = starts
    x, y = points.T
    row_limits = np.ceil(y).clip(0, row_count).astype(int)
    first_rows = np.minimum(row_limits, row_limits[next_indices])
    crossing_counts = np.abs(row_limits - row_limits[next_indices])
    edges = np.repeat(np.arange(len(points)), crossing_counts)
    rows = (first_rows - np.cumsum(crossing_counts) + crossing_counts)[edges] + np.arange(
        len(edges)
    )
    ends = next_indices[edges]
    columns = x[edges] + (rows - y[edges]) / (y[ends] - y[edges]) * (x[ends] - x[edges])
    contour_indices = np.repeat(np.arange(len(starts)), counts)[edges]
    # One key sorts by contour, row and column, much faster than lexsort.
    keys = (contour_indices * row_count + rows) * (np.ptp(x) + 1) + columns
    order = np.argsort(keys, kind="stable")
    return contour_indices[order[::2]], rows[order[::2]], columns[order].reshape(-1, 2)


def _compute_nesting_signs(
    contours: list[FloatArray], points: FloatArray, starts: IntArray, slice_indices: IntArray
) -> IntArray:
    """Return -1 for the contours that lie within an odd number of others, and 1 otherwise."""
    boxes = np.hstack([-np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)])
    signs = np.ones(len(starts), int)
    _, firsts, counts = np.unique(slice_indices, return_index=True, return_counts=True)
    for first, count in zip(firsts[counts > 1], counts[counts > 1], strict=True):
        group = boxes[first : first + count]
        is_within = (group[:, None] <= group).all(axis=2)
        for inner, outer in first + np.argwhere(is_within & ~is_within.T):
            if _is_enclosed(contours[inner], contours[outer]):
                signs[inner] *= -1
    return signs


def _is_enclosed(inner: FloatArray, outer: FloatArray) -> bool:
    """Return whether most of a sample of the vertices of `inner` lie within `outer`."""
    # As complex numbers, the edges' angles at a point sum to 2 pi inside and to 0 outside.
    offsets = outer @ [1, 1j] - (inner[:: len(inner) // _NESTING_SAMPLE_COUNT + 1] @ [[1], [1j]])
    angles = np.angle(offsets * np.roll(offsets, 1, axis=1).conj()).sum(axis=1)
    return bool(np.mean(np.abs(angles) > np.pi) > 0.5)
