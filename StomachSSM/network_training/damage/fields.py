"""Batched scalar fields on cubic grids. Signed distances are negative inside."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

# Damage is constructed on this grid, in units of the source shape's radius of gyration.
SCENE_SIZE, SCENE_HALF_WIDTH = 36, 2.9
SCENE_SPACING = 2 * SCENE_HALF_WIDTH / SCENE_SIZE


def sample_uniform(low: float, high: float, *shape: int) -> Tensor:
    """Return uniform random values between `low` and `high`."""
    return torch.empty(shape).uniform_(low, high)


def sample_bernoulli(probability: float, *shape: int) -> Tensor:
    """Return booleans that are true with `probability`."""
    return torch.rand(shape) < probability


def sample_directions(*shape: int) -> Tensor:
    """Return (*shape, 3) isotropic unit vectors."""
    return functional.normalize(torch.randn(*shape, 3), dim=-1)


def make_grid_points(size: int, half_width: float) -> Tensor:
    """Return the (size**3, 3) voxel centers of a cube around the origin, in C order."""
    axis = make_grid_axis(size, half_width)
    return torch.cartesian_prod(axis, axis, axis)


def interpolate_fields(fields: Tensor, points: Tensor, half_width: float) -> Tensor:
    """Return the (B, C, P) values of (B, C, size**3) `fields` at (B, P, 3) `points`."""
    size = round(fields.shape[-1] ** (1 / 3))
    volumes = fields.unflatten(-1, (size,) * 3).permute(0, 1, 4, 3, 2)
    grid = (points / half_width)[:, None, None]
    values = functional.grid_sample(volumes, grid, padding_mode="border", align_corners=False)
    return values[:, :, 0, 0]


def resample_fields(fields: Tensor, centers: Tensor, radii: Tensor, axis: Tensor) -> Tensor:
    """Interpolate (B, C, N) scene `fields` on the grids `centers` + `radii` * `axis`.

    `centers` is (B, 1, 3) and `radii` (B, 1, 1). On an aligned grid, interpolation is separable.
    """
    indices = (centers.mT + radii * axis) / SCENE_SPACING + (SCENE_SIZE - 1) / 2
    offsets = indices.clamp(0, SCENE_SIZE - 1)[:, :, None] - torch.arange(SCENE_SIZE)[:, None]
    x, y, z = (1 - offsets.abs()).clamp(min=0).unbind(1)
    volumes = x.mT[:, None] @ fields.unflatten(2, (SCENE_SIZE, -1))
    volumes = y.mT[:, None] @ volumes.flatten(1, 2).unflatten(2, (SCENE_SIZE, -1))
    return (volumes.flatten(1, 2) @ z).view(*fields.shape[:2], -1)


def make_grid_axis(size: int, half_width: float) -> Tensor:
    """Return the (size,) voxel centers along one side of a cube around the origin."""
    return (torch.arange(size) + 0.5) * (2 * half_width / size) - half_width


def sample_noise(count: int, size: int, knot_counts: Sequence[int]) -> Tensor:
    """Return (count, size**3) Gaussian noise of unit variance, with `knot_counts` along x, y, z."""
    noise = torch.randn(count, *knot_counts)
    for knot_count in knot_counts:
        offsets = torch.linspace(0, knot_count - 1, size) - torch.arange(knot_count)[:, None]
        basis = functional.normalize(torch.exp(-(offsets**2)), dim=0)
        noise = noise.movedim(1, -1) @ basis
    return noise.flatten(1)


def compute_smooth_maximum(first: Tensor, second: Tensor, radius: Tensor) -> Tensor:
    """Return the maximum of two signed distances, with the edge rounded over `radius`."""
    overlap = (radius - (first - second).abs()).clamp_(min=0)
    return torch.addcmul(torch.maximum(first, second), overlap, overlap / (4 * radius + 1e-6))


def find_level(scores: Tensor, is_counted: Tensor, voxel_counts: Tensor) -> Tensor:
    """Return the (B, 1) level below which `voxel_counts` of the counted (B, N) `scores` lie."""
    scores = scores.masked_fill(~is_counted, torch.inf)
    level = torch.zeros_like(voxel_counts)
    for step in range(11):
        is_low = (scores < level).sum(1, keepdim=True) < voxel_counts
        level = level + (2.0 * is_low - 1) * 4 / 2**step
    return level


def dilate_masks(masks: Tensor) -> Tensor:
    """Return (B, X, Y, Z) boolean `masks` dilated by a 3 x 3 x 3 cube."""
    for axis in (1, 2, 3):
        padded = functional.pad(masks, (0, 0) * (3 - axis) + (1, 1))
        size = masks.shape[axis]
        masks = masks | padded.narrow(axis, 0, size) | padded.narrow(axis, 2, size)
    return masks


def find_detached_voxels(distances: Tensor) -> Tensor:
    """Return the (B, N) voxels in and around components that lack the deepest voxel."""
    is_inside = (distances < 0.02).unflatten(1, (SCENE_SIZE,) * 3)
    is_reached = (distances == distances.amin(1, keepdim=True)).view_as(is_inside)
    for _ in range(28):
        is_reached = dilate_masks(is_reached) & is_inside
    return (dilate_masks(is_inside & ~is_reached) & ~is_reached).flatten(1)


def compute_signed_distances(occupancy: Tensor, spacing: float) -> Tensor:
    """Return the approximate signed distances of a cube of fractional `occupancy`."""
    is_inside = (occupancy > 0.5).numpy()
    if not is_inside.any():
        return torch.ones_like(occupancy)
    inside, outside = map(ndimage.distance_transform_edt, (is_inside, ~is_inside))
    voxels = ndimage.uniform_filter(np.where(is_inside, 0.5 - inside, outside - 0.5), 3)
    return refine_signed_distances(spacing * torch.as_tensor(voxels).float(), occupancy, spacing)


def refine_signed_distances(distances: Tensor, occupancy: Tensor, spacing: float) -> Tensor:
    """Correct `distances` near the surface, which `occupancy` locates within a voxel."""
    near = 1.5 * spacing * (0.5 - occupancy)
    far = torch.where(near > 0, torch.maximum(distances, near), torch.minimum(distances, near))
    return torch.where((occupancy > 0.04) & (occupancy < 0.96), near, far)
