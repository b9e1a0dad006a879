"""Random variation of contrast phase, reconstruction and field of view."""

import torch
from torch import Tensor

from .patch_grid import PatchGrid

# Some public scans are stored through this window, in which gas looks like fat.
_WINDOW_HU = (-125.0, 275.0)


def augment_intensities(grid: PatchGrid, image_hu: Tensor) -> Tensor:
    """Return `image_hu` (X, Y, Z) as another protocol or scanner might show it."""
    rng = grid.rng
    if grid.sample_event(0.6):
        # A gain near 0.15 imitates a scan without intravenous contrast; bone keeps its density.
        gain = rng.uniform(0.1, 0.35) if grid.sample_event(0.35) else rng.uniform(0.5, 1.5)
        image_hu = image_hu + (gain - 1) * (image_hu - 30).clamp(0, rng.uniform(110, 220))
    if grid.sample_event(0.2):
        # Lean patients and oedema: little contrast between fat and organs.
        fat = (-image_hu / 100).clamp(0, 1) * ((image_hu + 300) / 150).clamp(0, 1)
        image_hu = image_hu + fat * (rng.uniform(20, 90) + 15 * grid.sample_field(50))
    if grid.sample_event(0.1):
        # A region without edges causes the errors from which corrections are learned.
        center_mm = grid.to_tensor(rng.normal(0, 30, (3, 1, 1, 1)))
        distances = (grid.positions_mm - center_mm).square().sum(dim=0).sqrt()
        weights = ((rng.uniform(25, 50) - distances) / 15).clamp(0, 1)
        image_hu = torch.lerp(image_hu, grid.blur(image_hu.clamp(-100, 150), 10), weights)
    image_hu = image_hu * rng.uniform(0.9, 1.12) + rng.uniform(0, 8) * grid.sample_field(70)
    image_hu = image_hu + rng.normal(0, 6)
    if grid.sample_event(0.5):
        # Negative weights sharpen, which undoes the smoothing of the interpolation.
        image_hu = torch.lerp(image_hu, grid.blur(image_hu, 2), rng.uniform(-1.0, 0.6))
    image_hu = image_hu + rng.exponential(8) * torch.randn_like(image_hu)
    if grid.sample_event(0.4):
        image_hu = grid.thicken_slices(image_hu, rng.uniform(3, 7))
    return image_hu.clamp(*_WINDOW_HU) if grid.sample_event(0.15) else image_hu.clamp(min=-1024)


def crop_field_of_view(grid: PatchGrid, is_observed: Tensor) -> Tensor:
    """Return `is_observed` (X, Y, Z), at times with slices or sides removed."""
    rng, positions_mm = grid.rng, grid.positions_mm
    if grid.sample_event(0.2):
        is_observed = is_observed & (positions_mm[2] * rng.choice([-1, 1]) < rng.uniform(-10, 80))
    if grid.sample_event(0.1):
        half_size_mm = grid.to_tensor(rng.uniform(70, 130, (3, 1, 1, 1)))
        is_observed = is_observed & (positions_mm.abs() < half_size_mm).all(dim=0)
    return is_observed
