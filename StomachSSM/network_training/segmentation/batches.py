"""Random training batches: warped real CTs, and label maps transplanted into them."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from stomach_ssm.segmentation.network_format import OUTSIDE_HU

from .acquisition import augment_intensities, crop_field_of_view
from .archive import STOMACH, read_volumes
from .cases import Case, match_hosts
from .painting import paint_contents, paint_transplant
from .patch_grid import PatchGrid

_TRANSPLANT_PROBABILITY, _REPAINT_PROBABILITY = 0.3, 0.25
# The locator must also reject the chest and the pelvis.
_RANDOM_CENTER_PROBABILITY = {"locator": 0.4, "segmenter": 0.04}


class Batch(NamedTuple):
    """Tensors of shape (B, X, Y, Z). `labels` has the FLARE numbering."""

    image_hu: Tensor
    labels: Tensor
    is_observed: Tensor


class BatchSampler:
    """Draws patches for the network `role` from the archive, without the CTs `held_out`."""

    def __init__(
        self, archive: Path, role: str, grid: PatchGrid, held_out: Collection[str] = ()
    ) -> None:
        self._grid, self._role = grid, role
        volumes = read_volumes(archive, role)
        if unknown := set(held_out) - set(volumes):
            raise ValueError(f"held_out names cases that {archive} lacks: {sorted(unknown)}.")
        self._hosts = [Case(volumes[name], grid.device) for name in volumes if name not in held_out]
        self._transplants = [
            transplant
            for volume in read_volumes(archive, "donor").values()
            for transplant in match_hosts(Case(volume, grid.device), self._hosts, grid.rng)
        ]

    def sample_batch(self, batch_size: int) -> Batch:
        """Return `batch_size` independent patches."""
        patches = [self._sample_patch() for _ in range(batch_size)]
        return Batch(*map(torch.stack, zip(*patches, strict=True)))

    def _sample_patch(self) -> tuple[Tensor, Tensor, Tensor]:
        grid, rng = self._grid, self._grid.rng
        center_mm = rng.normal(0, 9 * grid.spacing_mm, 3)
        if self._transplants and grid.sample_event(_TRANSPLANT_PROBABILITY):
            transplant = self._transplants[rng.integers(len(self._transplants))]
            patch = paint_transplant(grid, transplant, self._sample_positions(center_mm))
            image_hu = patch.image_hu
        else:
            host = self._hosts[rng.integers(len(self._hosts))]
            if grid.sample_event(_RANDOM_CENTER_PROBABILITY[self._role]):
                center_mm[2] = rng.uniform(*host.bounds_mm[:, 2])
            patch = host.resample(self._sample_positions(center_mm))
            image_hu = patch.image_hu
            if grid.sample_event(_REPAINT_PROBABILITY):
                stomach = (patch.stomach * 3 - 1).clamp(0, 1)
                # The original contrast agent must not remain as a bright wall.
                image_hu = torch.lerp(image_hu, image_hu.clamp(max=rng.uniform(50, 130)), stomach)
                image_hu = paint_contents(grid, image_hu, stomach)
        is_observed = crop_field_of_view(grid, patch.is_observed)
        image_hu = augment_intensities(grid, image_hu).masked_fill(~is_observed, OUTSIDE_HU)
        labels = (patch.labels * (patch.labels != STOMACH)).masked_fill(
            patch.stomach > 0.5, STOMACH
        )
        return image_hu, (labels * is_observed).to(torch.uint8), is_observed

    def _sample_positions(self, center_mm: np.ndarray) -> Tensor:
        """Return the warped positions (X, Y, Z, 3) of the patch, in mm from the stomach."""
        grid, rng = self._grid, self._grid.rng
        rotation = Rotation.from_rotvec(rng.normal(0, [7, 7, 10]), degrees=True).as_matrix()
        matrix = rotation * np.exp(rng.normal(0, 0.1) + rng.normal(0, 0.08, 3))
        positions = (grid.to_tensor(matrix) @ grid.positions_mm.flatten(1)).view(3, *grid.shape)
        positions = positions + grid.to_tensor(center_mm).view(3, 1, 1, 1)
        if grid.sample_event(0.6):
            # Distends or shrinks the stomach, and leaves the body wall where it is.
            weights = torch.exp(positions.square().sum(dim=0) / (-2 * 60.0**2))
            strain = rng.uniform(-0.35, 0.3) + rng.normal(0, 0.1, (3, 1, 1, 1))
            positions = positions * (1 + weights * grid.to_tensor(strain))
        if grid.sample_event(0.8):
            positions = positions + rng.uniform(1, 6) * grid.sample_field(rng.uniform(45, 80), 3)
        return positions.permute(1, 2, 3, 0).contiguous()
