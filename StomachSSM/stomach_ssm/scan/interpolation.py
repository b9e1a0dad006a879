"""Recognizing soft masks, and label maps that were resampled with interpolation."""

from collections.abc import Callable, Iterable

import numpy as np

from ..core.arrays import BoolArray
from ..core.findings import Finding

SOFT_MASK_FINDING = Finding(
    "soft_mask",
    "note",
    "The mask has graded values at its boundary, as after smoothing or from a network. It was "
    "thresholded at half of its inner value.",
)
INTERPOLATED_LABELS_FINDING = Finding(
    "interpolated_labels",
    "check",
    "The labels were interpolated when the image was resampled, so each organ has lost its "
    "boundary to other labels. Resample the original with nearest-neighbour interpolation.",
)
# Fractions of the largest value between which a soft mask's boundary lies. Real values leave room
# for noise and overshoot; among integers, any other value may be another organ.
_REAL_BOUNDARY_RANGE, _INTEGER_BOUNDARY_RANGE = (0.2, 0.6), (0.0, 0.999)
# 0 to 255, with overshoot. It rejects a CT by its first slices.
_SOFT_VALUE_RANGE = (-80, 350)
_MAX_UNDERSHOOT_FRACTION = 0.3
_MIN_RAMP_FRACTION = 0.5
_MAX_INTERIOR_SPREAD = 0.2
_MIN_BACKGROUND_FRACTION = 0.3
# In real label maps, few voxels at a boundary have a label between those of their neighbors.
_MAX_RAMP_BOUNDARY_FRACTION = 0.2
_LINE_STRIDE = 3


def find_soft_mask_threshold(
    read_slabs: Callable[[], Iterable[np.ndarray]], has_label_values: bool
) -> float | None:
    """Return half the interior value of a soft mask, or None for a CT or a label map.

    A soft mask has a background near 0, an interior near its maximum, and only ramps between them.
    `read_slabs` yields the image as (I, J, K) stacks, and is called twice.
    """
    extrema = []
    for slab in map(np.nan_to_num, read_slabs()):
        extrema.append((float(slab.min()), float(slab.max())))
        if extrema[-1][0] < _SOFT_VALUE_RANGE[0] or extrema[-1][1] > _SOFT_VALUE_RANGE[1]:
            return None
    minima, maxima = np.transpose(extrema)
    peak = maxima.max()
    if not peak > 0 or minima.min() < -_MAX_UNDERSHOOT_FRACTION * peak:
        return None
    low, high = peak * np.array(
        _INTEGER_BOUNDARY_RANGE if has_label_values else _REAL_BOUNDARY_RANGE
    )
    interior_values, boundary_count, ramp_count, voxel_count = [], 0, 0, 0
    for slab, maximum in zip(read_slabs(), maxima, strict=True):
        voxel_count += slab.size
        if maximum > low:
            is_boundary = ((slab > low) & (slab <= high))[1:-1, 1:-1, 1:-1]
            is_ramp = np.zeros_like(is_boundary)
            for axis in range(3):
                is_ramp |= _find_ramps(slab, axis)[_select_lines(axis, slice(1, -1))]
            interior_values.append(slab[slab > high])
            boundary_count += int(np.count_nonzero(is_boundary))
            ramp_count += int(np.count_nonzero(is_boundary & is_ramp))
    values = np.concatenate(interior_values)
    lower_quartile, median, upper_quartile = np.quantile(values, [0.25, 0.5, 0.75])
    is_soft = (
        ramp_count >= _MIN_RAMP_FRACTION * boundary_count
        and upper_quartile - lower_quartile < _MAX_INTERIOR_SPREAD * median
        and len(values) + boundary_count < (1 - _MIN_BACKGROUND_FRACTION) * voxel_count
    )
    return float(median) / 2 if is_soft else None


def has_interpolated_labels(labels: np.ndarray) -> bool:
    """Return whether many boundaries in the 3D `labels` pass through the labels in between."""
    for axis in range(3):
        lines = labels[_select_lines(axis, slice(None, None, _LINE_STRIDE))]
        ramp_count = np.count_nonzero(_find_ramps(lines, axis))
        boundary_count = np.count_nonzero(np.diff(lines, axis=axis)) - ramp_count
        if ramp_count > _MAX_RAMP_BOUNDARY_FRACTION * boundary_count:
            return True
    return False


def _find_ramps(voxels: np.ndarray, axis: int) -> BoolArray:
    """Mark the voxels strictly between their two neighbors along `axis`, which loses its ends."""
    lines = np.moveaxis(voxels, axis, 0)
    before, center, after = lines[:-2], lines[1:-1], lines[2:]
    is_ramp = ((before < center) & (center < after)) | ((before > center) & (center > after))
    return np.moveaxis(is_ramp, 0, axis)


def _select_lines(axis: int, selection: slice) -> tuple[slice, ...]:
    return tuple(slice(None) if other == axis else selection for other in range(3))
