"""Parts of the stomach that a segmentation lacks.

Each function returns a (B, N) score, roughly a distance. The lowest voxels are removed first.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from .fields import SCENE_SIZE, sample_bernoulli, sample_directions, sample_noise, sample_uniform
from .scene import Scene
from .source_format import CENTER_LINE, FUNDUS, GEJ, LESSER_CURVATURE, PYLORUS


def score_image_edge(scene: Scene) -> Tensor:
    """An axial plane from above or below, or less often a sagittal or coronal one."""
    axes = torch.randint(7, (len(scene),)).clamp(max=2)
    signs = 1 - 2.0 * sample_bernoulli(0.55, len(scene), 1)
    return signs * scene.points.T[axes]


def score_oblique_plane(scene: Scene) -> Tensor:
    """A plane of any direction, often facing the pylorus or the fundus."""
    count = len(scene)
    ends = functional.normalize(_sample_end_points(scene), dim=1)
    directions = ends * sample_bernoulli(0.5, count, 1) + 0.4 * sample_directions(count)
    return -functional.normalize(directions, dim=1) @ scene.points.T


def score_gas(scene: Scene) -> Tensor:
    """A level surface in a supine patient, over the whole stomach or in one pocket."""
    heights = scene.points[:, 1].expand(len(scene), -1)
    centers, _ = scene.sample_surface_points(-0.01 * heights)
    pocket = scene.compute_distances(centers) - sample_uniform(0.8, 3.0, len(scene), 1)
    return -heights + 3 * pocket.clamp(min=0)


def score_end_ball(scene: Scene) -> Tensor:
    """An ellipsoid around the pylorus, the fundus or the GEJ."""
    centers = _sample_end_points(scene) + 0.15 * torch.randn(len(scene), 3)
    return scene.compute_distances(centers, 0.12)


def score_side_ball(scene: Scene) -> Tensor:
    """An ellipsoid on or near any point of the surface."""
    centers, normals = scene.sample_surface_points()
    offsets = sample_uniform(0.0, 1.2, len(scene), 1) ** 2 - 0.15
    return scene.compute_distances(centers + offsets * normals, 0.15)


def score_convex_remainder(scene: Scene) -> Tensor:
    """Everything outside an ellipsoid, which leaves a convex border."""
    count = len(scene)
    away = functional.normalize(_sample_end_points(scene), dim=1)
    away = torch.where(sample_bernoulli(0.65, count, 1), away, sample_directions(count))
    return -scene.compute_distances(-away * sample_uniform(0.3, 1.5, count, 1), 0.12)


def score_center_line(scene: Scene) -> Tensor:
    """One end along the center line, so that the border is a cross section."""
    line = scene.key_points[:, CENTER_LINE]
    squared = torch.cdist(scene.points.expand(len(scene), -1, -1), line) ** 2
    positions = (-squared / 0.35).softmax(2) @ torch.linspace(-2, 2, line.shape[1])
    return positions * (1 - 2.0 * sample_bernoulli(0.7, len(scene), 1))


def score_random_region(scene: Scene) -> Tensor:
    """Irregular regions that favor thin parts, as when a network under-segments."""
    depth_weight = sample_uniform(0.0, 1.5, len(scene), 1)
    return 0.6 * sample_noise(len(scene), SCENE_SIZE, [7] * 3) - depth_weight * scene.stomach


def compute_sleeve_resection(scene: Scene) -> Tensor:
    """Return a (B, N) distance that is positive in the part that a sleeve gastrectomy removes."""
    count = len(scene)
    curve = functional.interpolate(
        scene.key_points[:, LESSER_CURVATURE].mT, 24, mode="linear", align_corners=True
    ).mT
    tube = torch.cdist(scene.points.expand(count, -1, -1), curve).amin(2)
    antrum = scene.compute_distances(scene.key_points[:, PYLORUS])
    return torch.minimum(
        tube - sample_uniform(0.3, 0.7, count, 1), antrum - sample_uniform(0.4, 1.3, count, 1)
    )


def _sample_end_points(scene: Scene) -> Tensor:
    choice = torch.rand(len(scene), 1)
    proximal = torch.where(choice < 0.9, scene.key_points[:, FUNDUS], scene.key_points[:, GEJ])
    return torch.where(choice < 0.6, scene.key_points[:, PYLORUS], proximal)


LOSS_WEIGHTS: dict[Callable[[Scene], Tensor], float] = {
    score_image_edge: 0.18,
    score_oblique_plane: 0.14,
    score_gas: 0.08,
    score_end_ball: 0.16,
    score_side_ball: 0.14,
    score_convex_remainder: 0.1,
    score_center_line: 0.14,
    score_random_region: 0.06,
}
