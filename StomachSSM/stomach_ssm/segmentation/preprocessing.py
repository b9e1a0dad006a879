"""Downsampling, cropping and windowing of a CT for the networks and the active shape model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core.arrays import BoolArray, FloatArray
from ..core.findings import Finding
from .intensities import STORED_VALUES_FINDING, find_intensity_offset
from .volume import Volume

WINDOW_HU = (-125, 275)
_MAX_GAS_HU = -300
# Padding outside the reconstruction circle and metal lie beyond this range.
_RANGE_HU = (-1024.0, 3071.0)
_TARGET_SPACING_MM = 1.7
# How far the surface and its profiles can move beyond the initial surface.
_CROP_MARGIN_MM = 80.0


def prepare_ct(voxels: np.ndarray, affine: FloatArray) -> tuple[Volume, tuple[Finding, ...]]:
    """Return a 3D CT in HU, averaged to voxels of about 2 mm, and any finding on its intensities.

    `affine` (4, 4) maps the indices of `voxels` to RAS mm. Raises InputError if it is not a CT.
    """
    offset = find_intensity_offset(voxels)
    ct = Volume(voxels, affine).downsample(_TARGET_SPACING_MM)
    values_hu = np.nan_to_num(ct.values - np.float32(offset), nan=_RANGE_HU[0]).clip(*_RANGE_HU)
    findings = (STORED_VALUES_FINDING,) if offset else ()
    return Volume(np.ascontiguousarray(values_hu), ct.affine), findings


@dataclass(frozen=True, eq=False)
class PreprocessedCT:
    """Two channels on one grid: intensities clipped to `WINDOW_HU`, and 1 where there is gas."""

    soft_tissue_hu: Volume
    gas_fraction: Volume

    @classmethod
    def from_region(cls, ct: Volume, points: FloatArray) -> Self:
        """Preprocess the part of `ct` around `points` (N, 3), in RAS mm."""
        return cls.from_volume(ct.crop(points, _CROP_MARGIN_MM))

    @classmethod
    def from_volume(cls, ct: Volume) -> Self:
        """Preprocess a CT in HU whose voxels measure about 2 mm."""
        # In an image that was saved with an intensity window, gas has the minimum value.
        is_gas = ct.values < max(_MAX_GAS_HU, min(ct.values.min(), WINDOW_HU[0]) + 1)
        return cls(
            Volume(ct.values.clip(*WINDOW_HU), ct.affine),
            Volume(is_gas.astype(np.float32), ct.affine),
        )

    def sample_points(self, points: FloatArray) -> tuple[FloatArray, FloatArray, BoolArray]:
        """Return the HU, the gas fraction and an in-image mask at (..., 3) points in RAS mm."""
        is_in_image = self.soft_tissue_hu.compute_edge_depths(points) > 0
        hu = self.soft_tissue_hu.interpolate(points)
        return hu, self.gas_fraction.interpolate(points), is_in_image
