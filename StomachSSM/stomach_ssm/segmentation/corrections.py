"""Limiting the effect of correction points: each acts locally, and in one direction only."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ..core.arrays import FloatArray
from ..geometry.surface import Surface
from ..geometry.voxels import extract_isosurface, keep_largest_component, voxelize_surface
from .active_shape_model import CorrectionPoint
from .volume import Volume

# Within this distance of a point, the wall only moves in the direction that the point requires.
ONE_WAY_RADIUS_MM = 20.0
# A change counts in full up to the first distance from a point, and not at all beyond the second.
INFLUENCE_RADII_MM = (35.0, 55.0)
# The depth below the wall that each type of point allows. A point on the wall is imprecise.
_ALLOWED_DEPTHS_MM = {"wall": (-3.0, 3.0), "inside": (1.0, np.inf), "outside": (-np.inf, -1.0)}
_SPACING_MM, _GRID_MARGIN_MM, _MIN_BUMP_SIGMA_MM = 2.0, 16.0, 5.0


def merge_corrections(
    original: Surface, guided: Surface, points: Sequence[CorrectionPoint]
) -> Surface:
    """Return `original`, changed near `points` so that it agrees with each of them.

    `guided` is the result of segmenting again with the points. A point that `original` already
    agrees with changes nothing, and protects its surroundings.
    """
    directions = np.sign([_compute_required_move(point, original) for point in points])
    if not directions.any():
        return original
    positions = np.array([point.position for point in points])
    extent = np.vstack([original.vertices, guided.vertices, positions])
    low, high = extent.min(axis=0) - _GRID_MARGIN_MM, extent.max(axis=0) + _GRID_MARGIN_MM
    before, after = (_compute_occupancy(surface, low, high) for surface in (original, guided))
    distances_mm = np.array([_compute_distances(before, position) for position in positions])
    weights = np.interp(distances_mm[directions != 0].min(axis=0), INFLUENCE_RADII_MM, (1, 0))
    changes = (after.values - before.values) * weights
    is_near = distances_mm.min(axis=0) < ONE_WAY_RADIUS_MM
    changes[is_near & (changes * directions[distances_mm.argmin(axis=0)] <= 0)] = 0
    occupancy = Volume(before.values + changes, before.affine)
    surface = _extract_surface(occupancy)
    for point, point_distances_mm in zip(points, distances_mm, strict=True):
        if move_mm := _compute_required_move(point, surface):
            occupancy = _add_bump(occupancy, point_distances_mm, move_mm + np.sign(move_mm))
            surface = _extract_surface(occupancy)
    return surface


def _compute_required_move(point: CorrectionPoint, surface: Surface) -> float:
    """Return how many mm the wall must move outward to agree with `point`."""
    depth_mm = -surface.compute_signed_distances(point.position[None])[0]
    return float(np.clip(depth_mm, *_ALLOWED_DEPTHS_MM[point.correction_type]) - depth_mm)


def _add_bump(occupancy: Volume, distances_mm: FloatArray, height_mm: float) -> Volume:
    """Displace the wall outward by a Gaussian of `distances_mm`, whose peak is `height_mm`."""
    is_inside = occupancy.values > 0.5
    inside, outside = map(ndimage.distance_transform_edt, (is_inside, ~is_inside))
    depths = np.where(is_inside, inside - 1, 1 - outside) + occupancy.values - 0.5
    # A bump as wide as it is high stays connected to the wall.
    weights = np.exp(-0.5 * (distances_mm / max(abs(height_mm), _MIN_BUMP_SIGMA_MM)) ** 2)
    displaced = (0.5 + depths + height_mm / _SPACING_MM * weights).clip(0, 1)
    displaced = (np.maximum if height_mm > 0 else np.minimum)(occupancy.values, displaced)
    is_influenced = distances_mm < INFLUENCE_RADII_MM[1]
    return Volume(np.where(is_influenced, displaced, occupancy.values), occupancy.affine)


def _compute_occupancy(surface: Surface, low_mm: FloatArray, high_mm: FloatArray) -> Volume:
    """Return the fraction of each voxel that lies inside `surface`."""
    affine = np.diag([_SPACING_MM / 2] * 3 + [1.0])
    affine[:3, 3] = low_mm
    shape = tuple(int(size) for size in 2 * (high_mm - low_mm) / _SPACING_MM)
    return Volume(voxelize_surface(surface, shape, affine), affine).downsample(_SPACING_MM)


def _extract_surface(occupancy: Volume) -> Surface:
    is_inside = occupancy.values > 0.51
    values = np.where(is_inside & ~keep_largest_component(is_inside), 0, occupancy.values)
    # Fractions are multiples of 1/8, and a level among them would give degenerate faces.
    return extract_isosurface(values, occupancy.affine, 0.51)


def _compute_distances(grid: Volume, position: FloatArray) -> FloatArray:
    centers = zip(grid.values.shape, grid.to_indices(position[None])[0], strict=True)
    x, y, z = np.ix_(*(np.arange(size) - center for size, center in centers))
    return (_SPACING_MM * np.sqrt(x**2 + y**2 + z**2)).astype(np.float32)
