"""Voxelizing an exported shape on the grid or on the slices of a reference image."""

import numpy as np
from scipy.spatial import KDTree

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..geometry.voxels import voxelize_in_box
from ..io.masks import SegmentDescription
from .shapes import REGION_SEGMENTS, ExportShape

# A stomach that the scan cuts off is completed beyond the image, but not mostly.
_MIN_COVERED_FRACTION = 0.25


class ShapeVoxelizer:
    """Labels voxels from 1 by `segments`: the parts or, with `has_regions`, the regions."""

    def __init__(self, shape: ExportShape, has_regions: bool) -> None:
        self._shape, self._region_tree = shape, None
        self.segments: list[SegmentDescription] = list(shape.parts)
        if has_regions and shape.anatomy:
            points, self._regions = shape.sample_regions()
            self.segments, self._region_tree = REGION_SEGMENTS, KDTree(points)

    def check_coverage(self, grid_shape: tuple[int, ...], affine: FloatArray) -> None:
        """Raise InputError if most of the shape lies outside the grid."""
        indices = np.rint(self._shape.surface.apply_affine(np.linalg.inv(affine)).vertices)
        covered_fraction = ((indices >= 0) & (indices < grid_shape)).all(axis=1).mean()
        if covered_fraction < _MIN_COVERED_FRACTION:
            raise InputError(
                f"Only {covered_fraction:.0%} of the stomach lies within the reference image. Set "
                "`reference` to the CT that was segmented.",
                code="reference_mismatch",
                parameters=("reference",),
            )

    def compute_labels(self, grid_shape: tuple[int, ...], affine: FloatArray) -> np.ndarray:
        """Return the uint8 labels of a grid whose (4, 4) `affine` maps indices to RAS mm."""
        labels = np.zeros(grid_shape, np.uint8, order="F")
        # A remnant is rounded after stapling, so it overlaps the other part, and takes precedence.
        for label, part in reversed(list(enumerate(self._shape.parts.values(), 1))):
            indices = part.apply_affine(np.linalg.inv(affine)).vertices
            if (indices.max(axis=0) < 0).any() or (indices.min(axis=0) + 1 > grid_shape).any():
                continue
            box, mask = voxelize_in_box(part, affine, grid_shape)
            labels[box][mask] = label
            if self._region_tree:
                voxels = np.argwhere(mask) + np.array([span.start for span in box])
                nearest = self._region_tree.query(voxels @ affine[:3, :3].T + affine[:3, 3])[1]
                labels[box][mask] = self._regions[nearest] + 1
        return labels
