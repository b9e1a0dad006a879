"""Tissue that a segmentation wrongly includes.

Each function takes the (B, 1) volumes to add, in voxels, and returns (B, N) signed distances.
Tubes that continue the digestive tract are sized by their length instead.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from .fields import SCENE_SPACING, find_level, sample_bernoulli, sample_directions, sample_uniform
from .scene import Scene
from .source_format import GEJ, PYLORUS

_TUBE_POINT_COUNT = 16


def attach_duodenum(scene: Scene, _voxel_counts: Tensor) -> Tensor:
    """The patient's own duodenum, or a random tube where none is labelled."""
    return _attach_tract(scene, PYLORUS, (0.17, 0.36))


def attach_oesophagus(scene: Scene, _voxel_counts: Tensor) -> Tensor:
    """The patient's own oesophagus, or a random tube where none is labelled."""
    return _attach_tract(scene, GEJ, (0.14, 0.28))


def attach_solid_organ(scene: Scene, voxel_counts: Tensor) -> Tensor:
    """The part of the liver or the spleen around one point of contact."""
    organ = scene.neighbors[:, 2]
    centers, _ = scene.sample_surface_points(0.15 * organ.clamp(min=0.1))
    distances = scene.compute_distances(centers, 0.12)
    bridged = _bridge_gap(scene, organ, distances)
    is_counted = (bridged < 0) & (scene.stomach > 0)
    return torch.maximum(bridged, distances - find_level(distances, is_counted, voxel_counts))


def attach_blob(scene: Scene, voxel_counts: Tensor) -> Tensor:
    """An ellipsoid that is half embedded in the surface, or joined to it by a neck."""
    count = len(scene)
    points, normals = scene.sample_surface_points()
    radii = 0.64 * SCENE_SPACING * voxel_counts ** (1 / 3)
    centers = points + normals * radii * sample_uniform(-0.1, 1.4, count, 1)
    blob = _grow_to_volume(scene, scene.compute_distances(centers, 0.18), voxel_counts)
    neck = _compute_path_distances(scene, torch.stack([points, centers], dim=1))
    return torch.minimum(blob, neck - radii * sample_uniform(0.25, 0.7, count, 1))


def attach_bowel_loop(scene: Scene, voxel_counts: Tensor) -> Tensor:
    """A tube, such as the colon, that runs along the surface or away from it."""
    count = len(scene)
    points, normals = scene.sample_surface_points(
        0.01 * scene.points[:, 2] * sample_bernoulli(0.5, count, 1)
    )
    radii = sample_uniform(0.22, 0.5, count, 1)
    lengths = (SCENE_SPACING**3 * voxel_counts / (torch.pi * radii**2)).clamp(0.3, 3.5)
    tangents = functional.normalize(torch.linalg.cross(normals, sample_directions(count)), dim=1)
    is_radial = sample_bernoulli(0.35, count, 1)
    path = _sample_path(torch.where(is_radial, normals + 0.5 * tangents, tangents), lengths)
    anchors = torch.where(is_radial, path[:, 0], path[:, path.shape[1] // 2])
    origins = points + normals * radii * sample_uniform(0.2, 0.95, count, 1)
    distances = _compute_path_distances(scene, path + (origins - anchors)[:, None])
    return _grow_to_volume(scene, distances, voxel_counts)


def attach_layer(scene: Scene, voxel_counts: Tensor) -> Tensor:
    """A thick layer over part of the surface, as when a contour overshoots."""
    points, _ = scene.sample_surface_points()
    thickness = sample_uniform(0.25, 0.7, len(scene), 1)
    distances = scene.compute_distances(points, 0.15)
    is_counted = (scene.stomach > 0) & (scene.stomach < thickness)
    extent = distances - find_level(distances, is_counted, voxel_counts)
    return torch.maximum(scene.stomach - thickness, extent)


def _attach_tract(scene: Scene, opening: int, radius_range: tuple[float, float]) -> Tensor:
    count = len(scene)
    start, lengths = scene.key_points[:, opening], sample_uniform(0.4, 1.7, count, 1)
    distances = scene.compute_distances(start)
    organ = scene.neighbors[:, opening] - sample_uniform(-0.01, 0.06, count, 1)
    real = torch.maximum(_bridge_gap(scene, organ, distances), distances - lengths)
    bias = torch.eye(3)[2] * (1.5 if opening == GEJ else -0.2)
    directions = scene.normals[:, opening] + bias + 0.5 * sample_directions(count)
    path = start[:, None] + _sample_path(directions, lengths)
    tube = _compute_path_distances(scene, path) - sample_uniform(*radius_range, count, 1)
    is_real = scene.has_contact[:, opening, None] & sample_bernoulli(0.8, count, 1)
    return torch.where(is_real, real, tube)


def _bridge_gap(scene: Scene, organ: Tensor, distances: Tensor) -> Tensor:
    count = len(scene)
    gap = organ + scene.stomach - sample_uniform(0.03, 0.25, count, 1)
    return torch.minimum(organ, torch.maximum(gap, distances - sample_uniform(0.2, 1.0, count, 1)))


def _grow_to_volume(scene: Scene, distances: Tensor, voxel_counts: Tensor) -> Tensor:
    return distances - find_level(distances, scene.stomach > 0, voxel_counts)


def _sample_path(directions: Tensor, lengths: Tensor) -> Tensor:
    count = len(directions)
    bends = sample_uniform(0.0, 0.6, count, 1, 1) * torch.randn(count, 4, 3)
    steps = functional.normalize(directions, dim=1)[:, None] + bends.cumsum(1) - bends
    steps = functional.normalize(steps, dim=2) * lengths[:, None] / 4
    return functional.pad(steps.cumsum(1), (0, 0, 1, 0))


def _compute_path_distances(scene: Scene, path: Tensor) -> Tensor:
    dense = functional.interpolate(path.mT, _TUBE_POINT_COUNT, mode="linear", align_corners=True)
    return torch.cdist(scene.points.expand(len(scene), -1, -1), dense.mT).amin(2)


LEAK_WEIGHTS: dict[Callable[[Scene, Tensor], Tensor], float] = {
    attach_duodenum: 0.24,
    attach_oesophagus: 0.12,
    attach_solid_organ: 0.26,
    attach_blob: 0.16,
    attach_bowel_loop: 0.17,
    attach_layer: 0.05,
}
