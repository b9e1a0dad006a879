"""Simulated landmarks and correction points for a batch."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from stomach_ssm.segmentation.network_format import POINT_TYPES

from .archive import DUODENUM, OESOPHAGUS, STOMACH
from .patch_grid import PatchGrid, blur_volume

_LANDMARK_PROBABILITY = 0.4


class Guidance(NamedTuple):
    """Voxel indices (B, K, 3) and one-hot types (B, K, 4), which are zero for an unused point."""

    points: Tensor
    point_types: Tensor


def sample_landmarks(grid: PatchGrid, labels: Tensor) -> Guidance:
    """Return noisy stand-ins for the five landmarks for some patches of `labels` (B, X, Y, Z)."""
    rng, batch_size = grid.rng, len(labels)
    stomach, oesophagus, duodenum = (
        blur_volume(_downsample_mask(labels == organ), 0.8)
        for organ in (STOMACH, OESOPHAGUS, DUODENUM)
    )
    is_wall = (stomach - 0.5).abs() < 0.15
    x, y, z = grid.positions_mm[:, ::2, ::2, ::2]
    noise = torch.rand_like(stomach)
    scores = [
        ("opening", stomach * oesophagus - 0.01),
        ("opening", stomach * duodenum - 0.01),
        ("wall", is_wall * (1000 + z - 0.3 * x - 0.3 * y + 8 * noise)),
        ("wall", is_wall * (1000 - z - x + 0.5 * y + 40 * noise)),
        ("wall", is_wall * noise),
    ]
    is_used = rng.random((batch_size, 1)) < _LANDMARK_PROBABILITY
    is_used = is_used & (rng.random((batch_size, 5)) < 0.92)
    noise_mm = rng.uniform(1, 4, (batch_size, 1)) + np.array([1.5, 1.5, 0, 0, 0])
    return _select_points(grid, scores, is_used, noise_mm)


def add_corrections(
    grid: PatchGrid, guidance: Guidance, labels: Tensor, is_predicted: Tensor
) -> Guidance:
    """Add points deep in the regions where `is_predicted` (B, X, Y, Z) disagrees with `labels`."""
    is_stomach = labels == STOMACH
    stomach = _downsample_mask(is_stomach)
    missed = blur_volume(_downsample_mask(is_stomach & ~is_predicted), 1.2)
    excess = blur_volume(_downsample_mask(is_predicted & ~is_stomach), 1.2)
    is_wall = (blur_volume(stomach, 0.8) - 0.5).abs() < 0.15
    candidates = [
        ("inside", missed * (stomach > 0.9)),
        ("outside", excess * (stomach < 0.1)),
        ("wall", (missed + excess) * is_wall),
    ]
    scores = [
        (point_type, score * torch.rand_like(score) - 0.02) for point_type, score in 2 * candidates
    ]
    is_used = grid.rng.random((len(labels), 6)) < [0.6, 0.6, 0.4, 0.2, 0.2, 0.2]
    noise_mm = np.tile([0.5, 0.5, 1.5], (len(labels), 2))
    corrections = _select_points(grid, scores, is_used, noise_mm)
    return Guidance(*(torch.cat(pair, dim=1) for pair in zip(guidance, corrections, strict=True)))


def _downsample_mask(mask: Tensor) -> Tensor:
    return functional.avg_pool3d(mask.float(), 2)


def _select_points(
    grid: PatchGrid, scores: list[tuple[str, Tensor]], is_used: np.ndarray, noise_mm: np.ndarray
) -> Guidance:
    """Return the maximum of each half-resolution score volume, unused unless it is positive."""
    maxima, indices = torch.stack([score.flatten(1) for _, score in scores], dim=1).max(dim=2)
    _, size_y, size_z = scores[0][1].shape[1:]
    points = torch.stack(
        [indices // (size_y * size_z), indices // size_z % size_y, indices % size_z]
    )
    noise = grid.rng.normal(size=(*noise_mm.shape, 3)) * noise_mm[..., None] / grid.spacing_mm
    point_types = np.eye(len(POINT_TYPES))[
        [POINT_TYPES.index(point_type) for point_type, _ in scores]
    ]
    return Guidance(
        2 * points.permute(1, 2, 0) + grid.to_tensor(noise + 0.5),
        grid.to_tensor(point_types * is_used[..., None]) * (maxima > 0)[..., None],
    )
