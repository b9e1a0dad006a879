"""Even voxel grids for parallel slices at any positions.

A height is a position in mm along the slices' normal. The stated slice spacing is often wrong, so
the grid follows from the heights.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage

from ...core.arrays import FloatArray, IntArray
from ...core.errors import InputError
from ...scan.slice_gaps import SliceGaps
from ..coordinates import LPS_TO_RAS

MAX_VOXELS = 1_000_000_000
HEIGHT_TOLERANCE_MM = 0.05
# The largest distance of a slice from an even grid that counts as rounding, in slices.
_MAX_ROUNDING_OFFSET = 0.2
# A step above this multiple of the steps around it skips a slice.
_SKIP_RATIO = 1.5
_LOCAL_STEP_COUNT = 5
# A stomach is still fitted correctly from slices that are this far apart.
_MAX_HARMLESS_STEP_MM = 8.0
_MAX_SLICE_STEP_MM = 10.0
# The tolerance between equal pixel steps, relative to their length.
_PIXEL_STEP_TOLERANCE = 0.005


@dataclass(frozen=True, eq=False)
class SliceGrid:
    """An even grid of `shape` (columns, rows, slices). `lps_affine` maps its indices to LPS mm."""

    lps_affine: FloatArray
    shape: tuple[int, int, int]

    def __post_init__(self) -> None:
        if np.prod(self.shape, dtype=float) > MAX_VOXELS:
            raise InputError(
                f"The DICOM data spans more than {MAX_VOXELS:,} voxels. Export part of it.",
                code="image_too_large",
            )

    @classmethod
    def from_slices(
        cls,
        pixel_steps: FloatArray,
        origins: FloatArray,
        slice_shape: tuple[int, int],
        default_step_mm: float = 1.0,
    ) -> Self:
        """Return the grid over slices with distinct (N, 3) `origins`, sorted by height.

        A tilted gantry gives a sheared grid. `default_step_mm` applies to a single slice.
        """
        normal = compute_normal(pixel_steps)
        heights_mm = origins @ normal
        count, step = len(origins), normal * default_step_mm
        if count > 1:
            step_mm = np.ptp(heights_mm) / (count - 1)
            even_heights_mm = heights_mm[0] + step_mm * np.arange(count)
            if np.abs(heights_mm - even_heights_mm).max() > _MAX_ROUNDING_OFFSET * step_mm:
                count = round(np.ptp(heights_mm) / _estimate_step_mm(heights_mm)) + 1
            step = (origins[-1] - origins[0]) / (count - 1)
        affine = np.eye(4)
        affine[:3] = np.column_stack([pixel_steps, step, origins[0]])
        return cls(affine, (*slice_shape, count))

    @property
    def affine(self) -> FloatArray:
        """The (4, 4) matrix from voxel indices to RAS mm."""
        return LPS_TO_RAS @ self.lps_affine

    @property
    def normal(self) -> FloatArray:
        """The (3,) LPS unit normal of the slices."""
        return compute_normal(self.lps_affine[:3, :2])

    @property
    def step_mm(self) -> float:
        """The distance between consecutive slice planes."""
        return float(self.normal @ self.lps_affine[:3, 2])

    @property
    def heights_mm(self) -> FloatArray:
        """The ascending heights of the slices."""
        return self.normal @ self.lps_affine[:3, 3] + self.step_mm * np.arange(self.shape[2])

    def convert_to_indices(self, lps_points: FloatArray) -> FloatArray:
        """Return the (N, 3) continuous voxel indices of (N, 3) `lps_points`."""
        return (lps_points - self.lps_affine[:3, 3]) @ np.linalg.inv(self.lps_affine[:3, :3]).T

    def with_height_range(self, low_mm: float, high_mm: float) -> Self:
        """Return the grid with the slices nearest to `low_mm` and `high_mm` as its ends."""
        first, last = np.rint((np.array([low_mm, high_mm]) - self.heights_mm[0]) / self.step_mm)
        affine = self.lps_affine.copy()
        affine[:3, 3] += first * affine[:3, 2]
        return replace(self, lps_affine=affine, shape=(*self.shape[:2], int(last - first) + 1))

    def assign_planes(
        self, heights_mm: FloatArray, image_heights_mm: FloatArray | None = None
    ) -> IntArray:
        """Return for each slice the index of the segmented plane that covers it, or -1.

        `heights_mm` are the ascending planes of one segment. They omit its empty planes, so a long
        step is empty unless `image_heights_mm` shows that the image has no slice there either.
        """
        steps_mm = np.diff(heights_mm)
        local_steps_mm = np.full(len(steps_mm), self.step_mm)
        if len(steps_mm) > 2:
            median_steps_mm = _compute_local_steps_mm(steps_mm)
            is_plausible = median_steps_mm < _MAX_SLICE_STEP_MM + HEIGHT_TOLERANCE_MM
            local_steps_mm[is_plausible] = median_steps_mm[is_plausible]
        is_contiguous = steps_mm < _SKIP_RATIO * local_steps_mm
        if image_heights_mm is not None:
            image_indices = np.searchsorted(image_heights_mm, heights_mm - self.step_mm / 2)
            is_contiguous |= np.diff(image_indices) <= 1
        extents_mm = np.where(is_contiguous, steps_mm, local_steps_mm) / 2
        end_extents_mm = local_steps_mm[[0, -1]] / 2 if len(steps_mm) else [self.step_mm / 2] * 2
        lower_mm = heights_mm - np.append(end_extents_mm[0], extents_mm)
        upper_mm = heights_mm + np.append(extents_mm, end_extents_mm[1])
        # The offset resolves the tie of a slice midway between two planes.
        slice_heights_mm = self.heights_mm + HEIGHT_TOLERANCE_MM / 2
        indices = np.searchsorted(lower_mm, slice_heights_mm) - 1
        return np.where(slice_heights_mm <= upper_mm[indices] + 1e-9, indices, -1)


def compute_normal(pixel_steps: FloatArray) -> FloatArray:
    """Return the (3,) unit normal of slices with the (3, 2) `pixel_steps`."""
    normal = np.cross(*pixel_steps.T)
    return normal / np.linalg.norm(normal)


def has_same_pixel_steps(first: FloatArray, second: FloatArray) -> bool:
    """Return whether (..., 3, 2) pixel steps differ only by rounding or orientation jitter."""
    return bool(np.abs(first - second).max() < _PIXEL_STEP_TOLERANCE * np.abs(first).max())


def group_heights(heights_mm: FloatArray) -> tuple[IntArray, IntArray]:
    """Return one index into `heights_mm` per plane, ascending, and the plane of each height."""
    order = np.argsort(heights_mm, kind="stable")
    is_new_plane = np.append(True, np.diff(heights_mm[order]) > HEIGHT_TOLERANCE_MM)
    return order[is_new_plane], (np.cumsum(is_new_plane) - 1)[np.argsort(order)]


def find_slice_gaps(heights_mm: FloatArray, lps_normal: FloatArray) -> SliceGaps:
    """Return the steps between ascending `heights_mm` that are too long to interpolate."""
    steps_mm = np.diff(heights_mm)
    local_steps_mm = np.minimum(_compute_local_steps_mm(steps_mm), np.median(steps_mm))
    is_gap = steps_mm > np.maximum(_SKIP_RATIO * local_steps_mm, _MAX_HARMLESS_STEP_MM)
    ranges_mm = np.column_stack([heights_mm[:-1], heights_mm[1:]])[is_gap]
    return SliceGaps(LPS_TO_RAS[:3, :3] @ lps_normal, ranges_mm)


def _compute_local_steps_mm(steps_mm: FloatArray) -> FloatArray:
    return ndimage.median_filter(steps_mm, _LOCAL_STEP_COUNT, mode="mirror")


def _estimate_step_mm(heights_mm: FloatArray) -> float:
    """Return the shortest common step, so that a series that only lacks slices keeps its grid."""
    steps_mm = np.diff(heights_mm)
    quartile_mm = np.quantile(steps_mm, 0.25, method="lower")
    return float(steps_mm[np.abs(steps_mm / quartile_mm - 1) < _MAX_ROUNDING_OFFSET].mean())
