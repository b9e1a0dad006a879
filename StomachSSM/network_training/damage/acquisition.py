"""From signed distances to the occupancy that `compute_occupancy` gives for a drawn mask."""

import torch
from torch import Tensor

from stomach_ssm.quality.network_format import GRID_SIZE

from .fields import sample_bernoulli, sample_noise, sample_uniform

# 10 mm slices through a stomach of 150 ml, in grid voxels.
_MAX_SLICE_THICKNESS = 3.3


def simulate_acquisition(distances: Tensor) -> Tensor:
    """Return (B, C, X, Y, Z) occupancy for signed `distances` of that shape, in voxels.

    The C channels of an example share its slice positions, contour errors and blur.
    """
    count = len(distances)
    is_thick = sample_bernoulli(0.45, count, 1, 1)
    thickness = 1 + is_thick * (_MAX_SLICE_THICKNESS - 1) * torch.rand(count, 1, 1) ** 2
    voxels = torch.arange(GRID_SIZE, dtype=torch.float32)
    positions = (voxels - is_thick * torch.rand(count, 1, 1)) * thickness
    offsets = (voxels[:, None] - positions.clamp(0, GRID_SIZE - 1)).abs()
    slices = _multiply_last_axis(distances, (1 - offsets).clamp(min=0))
    slices += _sample_contour_errors(count)
    # A slice is a plane section, so only the in-plane gradient softens its contour.
    x, y, z = torch.gradient(slices, dim=(2, 3, 4))
    z_weight = torch.where(is_thick, 0.1, 1.0)[..., None, None]
    slopes = (x.square_() + y.square_() + (z_weight * z).square_()).sqrt_().clamp_(0.1, 2.0)
    occupancy = (0.5 - slices / slopes).clamp_(0, 1)
    overlaps = ((thickness + 1) / 2 - (voxels[:, None] - positions).abs()).clamp(0, 1)
    spread = sample_uniform(0.04, 0.14, count, 1, 1)
    steps = (voxels[:, None] - voxels).abs()
    blur = (steps == 0) * (1 - 2 * spread) + (steps == 1) * spread
    for matrix in (overlaps.mT @ blur, blur, blur):
        occupancy = _multiply_last_axis(occupancy, matrix).movedim(4, 2)
    return ((occupancy - 0.05) / 0.9).clamp_(0, 1).contiguous()


def _multiply_last_axis(volumes: Tensor, matrices: Tensor) -> Tensor:
    return (volumes.reshape(len(volumes), -1, GRID_SIZE) @ matrices).view(volumes.shape)


def _sample_contour_errors(count: int) -> Tensor:
    """Contours drawn slice by slice differ independently from the surface."""
    amplitude = sample_uniform(0.0, 0.65, count, 1) ** 2 * sample_bernoulli(0.6, count, 1)
    noise = sample_noise(count, GRID_SIZE, (14, 14, 2 * GRID_SIZE)) * amplitude
    slice_gains = torch.exp(0.4 * torch.randn(count, 1, 1, 1, GRID_SIZE))
    return noise.view(count, 1, *[GRID_SIZE] * 3) * slice_gains
