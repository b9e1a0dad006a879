"""The repaired stomach: the segmentation with missing tissue added and extraneous removed."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import BoolArray, FloatArray
from ..geometry.morphology import fill_cavities
from ..geometry.point_cloud import OrientedPointCloud
from ..geometry.surface import Surface
from ..geometry.voxels import extract_isosurface, keep_largest_component
from . import network_format as grid
from .prediction import DamagePrediction

_REPAIR_GRID_SIZE = 80
# Occupancy rises from 0 to 1 over this range of logits, which smooths a region's border.
_LOGIT_RAMP = 0.5
_MIN_LOGIT = -4.0
_SMOOTHING_SD_VOXELS = 0.55
# Resampling alone moves the surface by less than this.
_UNCHANGED_DISTANCE_MM = 2.5


@dataclass(frozen=True, eq=False)
class Repair:
    """`surface` is the repaired stomach in RAS mm, to which the model is fitted.

    `added_ml` were missing from the segmentation, and `removed_ml` of it are not stomach.
    """

    surface: Surface
    added_ml: float
    removed_ml: float

    def compute_observed_mask(self, points: FloatArray, segmented: Surface) -> BoolArray:
        """Return where, near (N, 3) `points`, the repaired surface is the `segmented` one."""
        closest_points = self.surface.find_closest_points(points)[2]
        return segmented.find_closest_points(closest_points)[0] < _UNCHANGED_DISTANCE_MM

    def extract_extraneous_surface(self, segmented: Surface) -> Surface:
        """Return the faces of `segmented` that lie outside the repaired stomach."""
        is_outside = np.zeros(len(segmented.vertices), bool)
        if self.removed_ml:
            distances_mm = self.surface.compute_signed_distances(segmented.vertices)
            is_outside = distances_mm > _UNCHANGED_DISTANCE_MM
        faces = segmented.faces[is_outside[segmented.faces].any(axis=1)]
        vertex_indices, faces = np.unique(faces.ravel(), return_inverse=True)
        return Surface(segmented.vertices[vertex_indices], faces.reshape(-1, 3))


def repair_segmentation(
    prediction: DamagePrediction, cloud: OrientedPointCloud, missing_ml: float, extraneous_ml: float
) -> Repair:
    """Add about `missing_ml` to the closed surface `cloud`, and remove about `extraneous_ml`.

    The most probable voxels change first. A fixed probability level would add too little
    wherever the position of the missing part is uncertain.
    """
    frame, size = prediction.frame, _REPAIR_GRID_SIZE
    occupancy = frame.rasterize(cloud, size)
    voxel_ml = frame.compute_spacing_mm(size) ** 3 / 1000
    missing_logits, extraneous_logits = _upsample_logits(prediction.compute_cell_logits(), size)
    added = _select_region(missing_logits, 1 - occupancy, missing_ml / voxel_ml)
    removed = _select_region(extraneous_logits, occupancy, extraneous_ml / voxel_ml)
    repaired = occupancy + added - removed
    is_inside = repaired > 0.5
    is_solid = fill_cavities(keep_largest_component(is_inside))
    repaired = np.where(is_inside == is_solid, repaired, is_solid).astype(np.float32)
    changes_ml = voxel_ml * (repaired - occupancy)
    return Repair(
        extract_isosurface(repaired, frame.compute_affine(size)),
        added_ml=float(changes_ml.clip(min=0).sum()) if missing_ml else 0.0,
        removed_ml=float(-changes_ml.clip(max=0).sum()) if extraneous_ml else 0.0,
    )


def _upsample_logits(regions: FloatArray, size: int) -> FloatArray:
    """Return (2, size, size, size) logits, interpolated with a Gaussian kernel."""
    positions = (np.arange(size) + 0.5) * grid.CONTEXT_SIZE / size - 0.5
    offsets = (np.arange(grid.CONTEXT_SIZE)[:, None] - positions) / _SMOOTHING_SD_VOXELS
    weights = np.exp(-(offsets**2) / 2).astype(np.float32)
    for _ in range(3):
        regions = np.tensordot(regions, weights / weights.sum(axis=0), axes=(0, 0))
    return regions


def _select_region(logits: FloatArray, capacity: FloatArray, voxel_count: float) -> FloatArray:
    """Return the occupancy, at most `capacity`, of the `voxel_count` most probable voxels."""
    is_candidate = (logits > _MIN_LOGIT) & (capacity > 0)
    if voxel_count <= 0 or not is_candidate.any():
        return np.zeros_like(capacity)
    order = np.argsort(-logits[is_candidate])
    totals = np.cumsum(capacity[is_candidate][order])
    level = np.interp(voxel_count, totals, logits[is_candidate][order])
    return capacity * (0.5 + (logits - level) / _LOGIT_RAMP).clip(0, 1)
