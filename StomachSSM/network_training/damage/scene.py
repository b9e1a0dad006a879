"""Randomly deformed whole stomachs with their neighbors, before any damage."""

from __future__ import annotations

from dataclasses import dataclass, fields

import torch
from torch import Tensor

from stomach_ssm.quality.network_format import SHAPE_CLASSES

from .fields import (
    SCENE_HALF_WIDTH,
    SCENE_SIZE,
    SCENE_SPACING,
    interpolate_fields,
    make_grid_points,
    sample_bernoulli,
    sample_directions,
    sample_noise,
    sample_uniform,
)
from .source_bank import SourceBank
from .source_format import SOURCE_HALF_WIDTH

_MODEL_SAMPLE_FRACTION = 0.3
_WARP_SD_BY_KNOT_COUNT = {4: 0.2, 8: 0.1, 16: 0.03}
_ROTATION_SD_RAD, _LOG_STRETCH_SD = 0.14, 0.08


@dataclass(frozen=True)
class Scene:
    """B stomachs on the scene grid of N voxels.

    `stomach` is (B, N) and `neighbors` (B, 3, N), as signed distances. `source_map` is (B, 4, N):
    each voxel's position in the source shape, and the distance by which the surface is inflated.
    """

    source_indices: Tensor
    source_map: Tensor
    stomach: Tensor
    neighbors: Tensor
    key_points: Tensor
    normals: Tensor
    has_contact: Tensor

    def __len__(self) -> int:
        return len(self.stomach)

    def select_rows(self, rows: Tensor) -> Scene:
        """Return the stomachs at `rows`."""
        return Scene(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def points(self) -> Tensor:
        """The (N, 3) voxel centers."""
        return make_grid_points(SCENE_SIZE, SCENE_HALF_WIDTH)

    @property
    def voxel_counts(self) -> Tensor:
        """The (B, 1) stomach volumes in voxels."""
        return (self.stomach < 0).sum(1, keepdim=True).float()

    def sample_surface_points(self, cost: Tensor | float = 0.0) -> tuple[Tensor, Tensor]:
        """Return one (B, 3) surface point and its normal, preferring a low (B, N) `cost`."""
        score = (
            cost
            + 0.05 * torch.rand_like(self.stomach)
            + 9.0 * (self.stomach.abs() > SCENE_SPACING / 2)
        )
        points = self.points[score.argmin(1)]
        steps = 0.15 * torch.cat([torch.eye(3), -torch.eye(3)])
        values = interpolate_fields(
            self.stomach[:, None], points[:, None] + steps, SCENE_HALF_WIDTH
        )[:, 0]
        return points, torch.nn.functional.normalize(values[:, :3] - values[:, 3:], dim=1)

    def compute_distances(self, centers: Tensor, log_stretch_sd: float = 0.0) -> Tensor:
        """Return the (B, N) distances from (B, 3) `centers`, in a random ellipsoidal metric."""
        metric = torch.eye(3) + log_stretch_sd * torch.randn(len(self), 3, 3)
        return ((self.points - centers[:, None]) @ metric).norm(dim=2)


def sample_scene(bank: SourceBank, classes: Tensor) -> Scene:
    """Return one deformed shape for each of the (B,) indices into `SHAPE_CLASSES`."""
    count = len(classes)
    sample_indices = bank.sample_indices if len(bank.sample_indices) else bank.real_indices
    real, samples, organs = (
        indices[torch.randint(len(indices), (count,))]
        for indices in (bank.real_indices, sample_indices, bank.organ_indices)
    )
    indices = torch.where(sample_bernoulli(_MODEL_SAMPLE_FRACTION, count), samples, real)
    indices = torch.where(classes == SHAPE_CLASSES.index("other_organ"), organs, indices)
    linear, warp = _sample_linear_maps(classes), _sample_warps(count)
    inflation = _sample_inflation(count) * (classes != SHAPE_CLASSES.index("sleeve"))[:, None]
    points = make_grid_points(SCENE_SIZE, SCENE_HALF_WIDTH)
    source_points = torch.linalg.inv_ex(linear).inverse @ (points.T + warp)
    source_map = torch.cat([source_points, inflation[:, None]], dim=1)
    key_points = unwarped = bank.key_points[indices] @ linear.mT
    for _ in range(6):
        key_points = unwarped - interpolate_fields(warp, key_points, SCENE_HALF_WIDTH).mT
    normals = torch.nn.functional.normalize(bank.normals[indices] @ linear.mT, dim=2)
    landmark_inflation = interpolate_fields(inflation[:, None], key_points[:, :3], SCENE_HALF_WIDTH)
    key_points[:, :3] += landmark_inflation.mT * normals
    return Scene(
        source_indices=indices,
        source_map=source_map,
        stomach=evaluate_stomachs(bank, indices, source_map),
        neighbors=interpolate_fields(bank.neighbors[indices], source_points.mT, SOURCE_HALF_WIDTH),
        key_points=key_points,
        normals=normals,
        has_contact=bank.has_contact[indices],
    )


def evaluate_stomachs(bank: SourceBank, indices: Tensor, source_map: Tensor) -> Tensor:
    """Return the (B, P) signed distances at the points of a (B, 4, P) `source_map`."""
    stomachs = bank.stomachs[indices]
    distances = interpolate_fields(stomachs, source_map[:, :3].mT, SOURCE_HALF_WIDTH)
    return distances[:, 0] - source_map[:, 3]


def _sample_linear_maps(classes: Tensor) -> Tensor:
    count = len(classes)
    is_class = {name: (classes == index)[:, None] for index, name in enumerate(SHAPE_CLASSES)}
    rotation_vectors = torch.where(
        is_class["turned"],
        sample_directions(count) * sample_uniform(1.1, torch.pi, count, 1),
        _ROTATION_SD_RAD * (1 + sample_bernoulli(0.15, count, 1)) * torch.randn(count, 3),
    )
    angles = rotation_vectors.norm(dim=1)[:, None, None]
    cross = torch.linalg.cross(torch.eye(3)[None], rotation_vectors[:, None]) / angles
    rotations = torch.eye(3) + angles.sin() * cross + (1 - angles.cos()) * cross @ cross
    scales = torch.exp(_LOG_STRETCH_SD * torch.randn(count, 3))
    is_flipped = torch.arange(3) == torch.randint(3, (count, 1))
    scales = torch.where(is_class["mirrored"] & is_flipped, -scales, scales)
    is_flattened = is_class["flattened"] & (torch.arange(3) == 2)
    scales = torch.where(is_flattened, sample_uniform(0.18, 0.45, count, 1), scales)
    return scales[:, :, None] * rotations


def _sample_warps(count: int) -> Tensor:
    warp = sum(
        sd
        * sample_uniform(0.1, 1.3, count, 1, 1)
        * sample_noise(3 * count, SCENE_SIZE, [knot_count] * 3).unflatten(0, (count, 3))
        for knot_count, sd in _WARP_SD_BY_KNOT_COUNT.items()
    )
    return torch.as_tensor(warp)


def _sample_inflation(count: int) -> Tensor:
    distension = sample_uniform(0.0, 0.6, count, 1) ** 2 * sample_bernoulli(0.3, count, 1)
    mean = distension + 0.015 * torch.randn(count, 1)
    sd = sample_uniform(0.0, 0.04, count, 1) + 0.25 * distension
    return mean + sd * sample_noise(count, SCENE_SIZE, [6] * 3)
