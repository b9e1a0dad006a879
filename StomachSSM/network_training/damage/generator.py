"""Batches of damaged segmentations with their ground truth."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from stomach_ssm.quality import network_format as grid

from .acquisition import simulate_acquisition
from .fields import (
    SCENE_SIZE,
    SCENE_SPACING,
    compute_smooth_maximum,
    find_detached_voxels,
    find_level,
    make_grid_axis,
    make_grid_points,
    resample_fields,
    sample_bernoulli,
    sample_noise,
    sample_uniform,
)
from .leaks import LEAK_WEIGHTS
from .losses import LOSS_WEIGHTS, compute_sleeve_resection
from .scene import Scene, evaluate_stomachs, sample_scene
from .source_bank import SourceBank

_CLASS_PROBABILITIES = (0.85, 0.035, 0.03, 0.015, 0.035, 0.035)
# Each pass damages a random subset, so some examples have several defects and a third has none.
_LOSS_PASS_FRACTIONS, _LEAK_PASS_FRACTIONS = (0.5, 0.04), (0.36, 0.02)
# Contours often omit the last slice or so. Such a loss is too small to count as damage.
_NEGLIGIBLE_LOSS_PROBABILITY = 0.15
_FAR = 3.0


class Batch(NamedTuple):
    """Lengths are in radii of gyration of `mask`, from the grid's center.

    `mask` and `whole` are (B, 1, 64, 64, 64) occupancy, `context` is (B, 4, 32, 32, 32) and
    `landmarks` (B, 2, 3). `volumes` is (B, 3), in the order of the network's quantiles.
    """

    mask: Tensor
    context: Tensor
    whole: Tensor
    landmarks: Tensor
    volumes: Tensor
    classes: Tensor


def generate_batch(bank: SourceBank, count: int, rng: np.random.Generator) -> Batch:
    """Return `count` random examples. `rng` draws subset sizes, torch's generator the rest."""
    classes = torch.as_tensor(rng.choice(len(grid.SHAPE_CLASSES), count, p=_CLASS_PROBABILITIES))
    scene = sample_scene(bank, classes)
    loss, leak = _sample_losses(scene, rng), _sample_leaks(scene, rng)
    sleeves = (classes == grid.SHAPE_CLASSES.index("sleeve")).nonzero()[:, 0]
    if len(sleeves):
        loss[sleeves] = compute_sleeve_resection(scene.select_rows(sleeves))
        leak[sleeves] = _FAR
    loss_rounding = sample_uniform(0.0, 0.8, count, 1) ** 2 * sample_bernoulli(0.45, count, 1)
    leak_rounding = sample_uniform(0.0, 0.55, count, 1) ** 2

    def apply_damage(stomach: Tensor, loss: Tensor, leak: Tensor) -> Tensor:
        remainder = compute_smooth_maximum(stomach, loss, loss_rounding)
        return -compute_smooth_maximum(-remainder, -leak, leak_rounding)

    # A scan keeps only its largest connected component.
    is_detached = find_detached_voxels(apply_damage(scene.stomach, loss, leak))
    loss, leak = loss.masked_fill(is_detached, 0.3), leak.masked_fill(is_detached, 0.3)
    centers, radii = _compute_frames(scene, apply_damage(scene.stomach, loss, leak))
    coarse = torch.cat([scene.source_map, loss[:, None], leak[:, None]], dim=1)
    axis = make_grid_axis(grid.GRID_SIZE, grid.GRID_HALF_WIDTH)
    fine = resample_fields(coarse, centers, radii, axis)
    noise = sample_noise(count, grid.GRID_SIZE, [int(rng.integers(28, 56))] * 3)
    whole = evaluate_stomachs(bank, scene.source_indices, fine[:, :4])
    whole += noise * radii[:, 0] * sample_uniform(0.0, 0.13, count, 1) ** 2
    roughness = noise * sample_uniform(0.0, 0.35, count, 1) ** 2 * sample_bernoulli(0.5, count, 1)
    damaged = apply_damage(whole, fine[:, 4] + roughness, fine[:, 5] + 0.5 * roughness)
    distances = torch.stack([damaged, whole], dim=1) / (radii * grid.GRID_SPACING)
    mask, whole = simulate_acquisition(distances.unflatten(2, [grid.GRID_SIZE] * 3)).split(1, dim=1)
    landmarks = (scene.key_points[:, :2] - centers) / radii
    context = _sample_context(scene, centers, radii, landmarks, mask)
    volumes = _measure_volumes(scene, centers, radii, mask, whole)
    return Batch(mask, context, whole, landmarks, volumes, classes)


def _assign_rows[DamageFunction](
    count: int, fraction: float, weights: Mapping[DamageFunction, float], rng: np.random.Generator
) -> Iterator[tuple[DamageFunction, Tensor]]:
    sizes = rng.multinomial(count, [*(fraction * w for w in weights.values()), 1 - fraction])
    subsets = torch.randperm(count).split(sizes.tolist())
    return ((kind, rows) for kind, rows in zip(weights, subsets, strict=False) if len(rows))


def _sample_border_noise(count: int, max_sd: float, rng: np.random.Generator) -> Tensor:
    knot_count = int(rng.integers(10, 36))
    # Borders drawn slice by slice vary fastest along z.
    knot_counts = knot_count, knot_count, 2 * SCENE_SIZE if rng.random() < 0.2 else knot_count
    sd = sample_uniform(0.0, max_sd, count, 1) * sample_bernoulli(0.55, count, 1)
    return sd * min(1.0, 18 / knot_count) * sample_noise(count, SCENE_SIZE, knot_counts)


def _sample_losses(scene: Scene, rng: np.random.Generator) -> Tensor:
    loss = torch.full_like(scene.stomach, -_FAR)
    for pass_fraction in _LOSS_PASS_FRACTIONS:
        for compute_score, rows in _assign_rows(len(scene), pass_fraction, LOSS_WEIGHTS, rng):
            subset, count = scene.select_rows(rows), len(rows)
            scores = compute_score(subset) + _sample_border_noise(count, 0.25, rng)
            fractions = torch.where(
                sample_bernoulli(_NEGLIGIBLE_LOSS_PROBABILITY, count, 1),
                sample_uniform(0.001, 0.02, count, 1),
                0.04 + 0.23 * (torch.rand(count, 1) + torch.rand(count, 1) ** 3),
            )
            level = find_level(scores, subset.stomach < 0, fractions * subset.voxel_counts)
            loss[rows] = torch.maximum(loss[rows], level - scores)
    return loss


def _sample_leaks(scene: Scene, rng: np.random.Generator) -> Tensor:
    leak = torch.full_like(scene.stomach, _FAR)
    for pass_fraction in _LEAK_PASS_FRACTIONS:
        for attach, rows in _assign_rows(len(scene), pass_fraction, LEAK_WEIGHTS, rng):
            subset, count = scene.select_rows(rows), len(rows)
            fractions = sample_uniform(np.log(0.05), np.log(0.4), count, 1).exp()
            distances = attach(subset, fractions * subset.voxel_counts)
            distances += _sample_border_noise(count, 0.08, rng)
            # A leak must not refill the stomach's interior where that is lost.
            leak[rows] = torch.minimum(leak[rows], torch.maximum(distances, -subset.stomach - 0.2))
    return leak


def _compute_frames(scene: Scene, damaged: Tensor) -> tuple[Tensor, Tensor]:
    """Return the (B, 1, 3) centers and (B, 1, 1) units of the network's grids."""
    weights = functional.normalize((0.5 - damaged / SCENE_SPACING).clamp(0, 1), p=1, dim=1)
    centroids = (weights[:, :, None] * scene.points).sum(1, keepdim=True)
    second_moments = (weights * scene.points.square().sum(1)).sum(1)[:, None, None]
    radii = (second_moments - centroids.square().sum(2, keepdim=True)).clamp(min=0.1).sqrt()
    return centroids + radii * torch.tensor(grid.GRID_CENTER_OFFSET), radii


def _sample_context(
    scene: Scene, centers: Tensor, radii: Tensor, landmarks: Tensor, mask: Tensor
) -> Tensor:
    count, shape = len(scene), [grid.CONTEXT_SIZE] * 3
    points = make_grid_points(grid.CONTEXT_SIZE, grid.GRID_HALF_WIDTH)
    axis = make_grid_axis(grid.CONTEXT_SIZE, grid.GRID_HALF_WIDTH)
    organs = resample_fields(scene.neighbors[:, :2], centers, radii, axis)
    distances = (points - landmarks[:, :, None]).norm(dim=3)
    # Labels may stop short of the stomach, and may cover only a part of the organ.
    gaps = sample_uniform(0.0, 0.4, count, 2, 1) * sample_bernoulli(0.3, count, 2, 1)
    extent = torch.maximum(gaps - distances, distances - sample_uniform(0.8, 5.0, count, 2, 1))
    organs = torch.maximum(organs / radii + 0.02 * torch.randn(count, 2, 1), extent)
    organs = (0.5 - organs / (2.6 * grid.GRID_SPACING)).clamp(0, 1).unflatten(2, shape)
    is_labelled = sample_bernoulli(0.45, count, 1) & sample_bernoulli(0.8, count, 2)
    organs *= (is_labelled & scene.has_contact)[..., None, None, None]
    organs *= 1 - functional.avg_pool3d(mask, 2)
    given = landmarks + 0.07 * torch.randn(count, 2, 3)
    squared = (points - given[:, :, None]).square().sum(3)
    peaks = torch.exp(-squared / (2 * grid.LANDMARK_CHANNEL_SD**2))
    peaks *= sample_bernoulli(0.1, count, 2, 1)
    return torch.cat([organs, peaks.unflatten(2, shape)], dim=1)


def _measure_volumes(
    scene: Scene, centers: Tensor, radii: Tensor, mask: Tensor, whole: Tensor
) -> Tensor:
    is_beyond_grid = (scene.points - centers).abs().amax(2) > grid.GRID_HALF_WIDTH * radii[:, 0]
    voxel_ratio = (SCENE_SPACING / (grid.GRID_SPACING * radii.flatten())) ** 3
    beyond = (is_beyond_grid & (scene.stomach < 0)).sum(1) * voxel_ratio
    segmented, missing, extraneous = (
        volume.flatten(1).sum(1) for volume in (mask, (whole - mask).relu(), (mask - whole).relu())
    )
    missing += beyond
    total = (segmented + missing - extraneous).clamp(min=1)
    log_ratio = (total / segmented.clamp(min=1)).log().clamp(-1.5, 1.5)
    return torch.stack([log_ratio, missing / total, (extraneous / total).clamp(max=2)], dim=1)
