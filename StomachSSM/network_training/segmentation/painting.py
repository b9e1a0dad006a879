"""Synthetic gastric contents, and the organs of a label map painted into a real CT."""

import torch
from torch import Tensor

from .archive import DUODENUM, OESOPHAGUS, PANCREAS, STOMACH
from .cases import SOLID_ORGANS, Patch, Transplant
from .patch_grid import PatchGrid

_GAS_HU = -980.0


def paint_contents(grid: PatchGrid, image_hu: Tensor, organ: Tensor) -> Tensor:
    """Fill the lumen of `organ` (X, Y, Z; 0 to 1) with fluid, contrast or food, under gas."""
    rng = grid.rng
    # The blurred mask is 0.5 at the surface and rises with depth, so a level sets a wall thickness.
    depth = grid.blur(organ, rng.choice([4.0, 4.0, 6.0, 8.0]))
    folds = rng.uniform(0, 0.06) * grid.sample_field(rng.uniform(4, 9))
    level = rng.uniform(0.62, 0.86) + 0.05 * grid.sample_field(45) + folds
    lumen = ((depth - level) * 9 + 0.5).clamp(0, 1) * organ
    heights_mm = grid.positions_mm[1]
    total = lumen.sum() + 1
    heights_mm = heights_mm - (lumen * heights_mm).sum() / total
    heights = heights_mm / ((lumen * heights_mm**2).sum() / total + 1).sqrt()
    fluid_hu = rng.uniform(90, 550) if grid.sample_event(0.3) else rng.uniform(-5, 45)
    contents = fluid_hu * (1 - rng.uniform(0, 0.25) * heights.clamp(-2, 2))
    if grid.sample_event(0.45):
        texture = grid.sample_field(rng.uniform(3, 7))
        bubbles = (texture + 0.3 * heights - rng.uniform(0.3, 2.2)).clamp(0, 1)
        contents = contents + rng.uniform(5, 35) * grid.sample_field(rng.uniform(4, 12))
        contents = contents - rng.uniform(150, 800) * bubbles
    if grid.sample_event(0.8):
        gas = ((heights - rng.uniform(-1.2, 1.8)) * 10).clamp(0, 1)
        contents = contents + gas * (_GAS_HU - contents)
        # Gas stretches the wall, which then is thinner.
        lumen = torch.maximum(lumen, gas * organ * ((depth - level + 0.08) * 9 + 0.5).clamp(0, 1))
    return torch.lerp(image_hu, contents, lumen)


def paint_transplant(grid: PatchGrid, transplant: Transplant, positions_mm: Tensor) -> Patch:
    """Replace the host's digestive tract by the donor's, at `positions_mm` (X, Y, Z, 3)."""
    rng = grid.rng
    host = transplant.host.resample(positions_mm + transplant.offset_mm)
    donor = transplant.donor.resample(positions_mm)
    fat_hu = rng.uniform(-115, -70) + 8 * grid.sample_field(5)
    filler = fat_hu + 130 * (grid.sample_field(5) - 1.8).clamp(0, 1)
    if grid.sample_event(0.6):
        # Real bowel and mesentery from below the host's stomach.
        translation_mm = grid.to_tensor(rng.normal([-15, 10, -75], 10))
        below = transplant.host.resample(positions_mm + translation_mm)
        filler = torch.where((below.labels == 0) & below.is_observed, below.image_hu, filler)
    was_tract = _select_tract(host.labels)
    erased = (grid.blur(was_tract.float(), 3) * 5 - 0.3).clamp(0, 1)
    image_hu = torch.lerp(host.image_hu, filler, erased)
    labels = host.labels * ~was_tract
    texture = 7 * grid.sample_field(4)
    is_paintable = ((image_hu > -300) & (image_hu < 250)) | was_tract
    for organ in SOLID_ORGANS:
        is_organ = (donor.labels == organ) & is_paintable
        organ_hu = texture + transplant.host.organ_hu[organ]
        image_hu = torch.lerp(image_hu, organ_hu, grid.blur(is_organ.float(), 1.2))
        labels = labels.masked_fill(is_organ, organ)
    is_tract = _select_tract(donor.labels)
    tract = torch.maximum(is_tract.float(), (donor.stomach > 0.5).float())
    fat_plane = grid.blur(tract, 3.5) * 6 * (grid.sample_field(35) + rng.uniform(-0.5, 1))
    image_hu = torch.lerp(image_hu, fat_hu, fat_plane.clamp(0, 1) * (donor.labels == 0))
    wall_hu = transplant.host.organ_hu[PANCREAS] * rng.uniform(0.5, 1.1)
    wall_hu = max(wall_hu, 25) + texture + 10 * grid.sample_field(14)
    image_hu = torch.lerp(image_hu, wall_hu, grid.blur(tract, 1.2))
    image_hu = paint_contents(grid, image_hu, (donor.labels == DUODENUM).float())
    image_hu = paint_contents(grid, image_hu, (donor.stomach * 3 - 1).clamp(0, 1))
    labels = torch.where(is_tract, donor.labels, labels)
    return Patch(image_hu, donor.stomach, labels, host.is_observed)


def _select_tract(labels: Tensor) -> Tensor:
    return (labels == OESOPHAGUS) | (labels == STOMACH) | (labels == DUODENUM)
