"""Detection of the planar cap that truncation leaves on a surface."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import BoolArray, FloatArray, compute_row_norms
from .point_cloud import OrientedPointCloud

_SURFEL_COUNT = 2500
_HYPOTHESIS_COUNT = 400
_REFIT_COUNT = 2
# An inlier is within this distance of the plane, and its normal within this cosine of the plane's.
_INLIER_DISTANCE_MM = 1.2
_MIN_INLIER_COSINE = 0.9
# The flare is measured at the greater of these depths. The last slice of a dome is planar too, so
# the depth must reach past the slice below it.
_FLARE_DEPTH_MM = 9.0
_FLARE_DEPTH_SLICES = 1.8
# Complete stomachs have planar regions too, so the area that a cut face needs grows with its flare.
_MIN_CUT_AREA_FRACTION = 0.05
_TOLERATED_FLARE_RATIO = 1.3
_AREA_FRACTION_PER_EXCESS_FLARE = 0.09
# In the training masks, an end slice over 7 cm² has at most 0.76 of the next slice's area.
_MIN_END_AREA_MM2, _MAX_TAPER_RATIO, _TAPER_DEPTH_MM = 1000.0, 0.85, 3.0


class PlanarCap(NamedTuple):
    """A planar region of a closed surface.

    `plane` is an outward unit normal and an offset in mm: `plane @ (x, 1)` > 0 beyond it.
    `area_fraction` is the cap's part of the total area. `flare_ratio` is the cross-section just
    below the cap over the cap's area: near one for a cut, and larger for a dome.
    """

    plane: FloatArray
    area_fraction: float
    flare_ratio: float

    @property
    def is_cut_face(self) -> bool:
        """Whether the cap is large enough, for its flare, to be the result of truncation."""
        excess_flare = max(self.flare_ratio - _TOLERATED_FLARE_RATIO, 0)
        threshold = _MIN_CUT_AREA_FRACTION + _AREA_FRACTION_PER_EXCESS_FLARE * excess_flare
        return self.area_fraction > threshold


def find_largest_cap(point_cloud: OrientedPointCloud, slice_thickness_mm: float = 0.0) -> PlanarCap:
    """Return the planar cap with the largest area.

    As in RANSAC, the tangent planes of many surfels are scored by the area of their inliers.
    """
    surfels = point_cloud.downsample_on_grid(_SURFEL_COUNT)
    points, normals = (surfels.points - point_cloud.center).astype(np.float32), surfels.normals
    seed_indices = np.linspace(0, len(points) - 1, _HYPOTHESIS_COUNT).astype(int)
    seed_normals = normals[seed_indices].astype(np.float32)
    seed_offsets = np.einsum("ni,ni->n", seed_normals, points[seed_indices])
    is_coplanar = np.abs(seed_normals @ points.T - seed_offsets[:, None]) < _INLIER_DISTANCE_MM / 2
    inlier_masks = is_coplanar & (seed_normals @ normals.T.astype(np.float32) > _MIN_INLIER_COSINE)
    is_inlier = inlier_masks[(inlier_masks @ surfels.areas.astype(np.float32)).argmax()]
    for _ in range(_REFIT_COUNT):
        # The mean point and normal are exact, even where voxel steps perturb single surfels.
        normal, areas = surfels.area_vectors[is_inlier].sum(axis=0), surfels.areas[is_inlier]
        normal /= np.linalg.norm(normal)
        cap_center = areas @ points[is_inlier] / areas.sum()
        depths_mm = (cap_center - points) @ normal
        is_parallel = normals @ normal > _MIN_INLIER_COSINE
        is_inlier = is_inlier | ((np.abs(depths_mm) < _INLIER_DISTANCE_MM) & is_parallel)
    area_mm2 = float(surfels.area_vectors[is_inlier].sum(axis=0) @ normal)

    flare_depth_mm = max(_FLARE_DEPTH_MM, _FLARE_DEPTH_SLICES * slice_thickness_mm)
    radius_mm = compute_row_norms(points[is_inlier] - cap_center).max() + 2 * flare_depth_mm
    is_in_slab = (
        (depths_mm > -_INLIER_DISTANCE_MM)
        & (depths_mm < flare_depth_mm)
        & (compute_row_norms(points - cap_center) < radius_mm)
    )
    flare_ratio = (surfels.area_vectors[is_in_slab] @ normal).clip(0).sum() / area_mm2
    plane = np.append(normal, -normal @ (cap_center + point_cloud.center))
    return PlanarCap(plane, area_mm2 / float(point_cloud.areas.sum()), float(flare_ratio))


def find_abrupt_end_planes(mask: BoolArray, affine: FloatArray) -> FloatArray:
    """Return the (N, 4) planes of the first and last axial slice, if `mask` does not taper there.

    `mask` is cropped to its bounding box, and `affine` (4, 4) maps its indices to RAS mm.
    """
    spacing_mm = np.linalg.norm(affine[:3, :3], axis=0)
    axis = int(np.abs(affine[2, :3] / spacing_mm).argmax())
    pixel_area_mm2 = abs(np.linalg.det(affine[:3, :3])) / spacing_mm[axis]
    areas_mm2 = np.count_nonzero(mask, axis=tuple({0, 1, 2} - {axis})) * pixel_area_mm2
    offset = max(round(_TAPER_DEPTH_MM / spacing_mm[axis]), 1)
    planes = []
    for direction, edge in ((-1, -0.5), (1, len(areas_mm2) - 0.5)):
        inward_mm2 = areas_mm2[::-direction]
        end_mm2, deeper_mm2 = inward_mm2[0], inward_mm2[offset:]
        # Resampling to thinner slices repeats a slice, which says nothing about the taper.
        deeper_mm2 = deeper_mm2[deeper_mm2 != end_mm2]
        if len(deeper_mm2) and end_mm2 > max(_MIN_END_AREA_MM2, _MAX_TAPER_RATIO * deeper_mm2[0]):
            plane = direction * (np.linalg.inv(affine)[axis] - [0, 0, 0, edge])
            planes.append(plane / np.linalg.norm(plane[:3]))
    return np.reshape(planes, (-1, 4))
