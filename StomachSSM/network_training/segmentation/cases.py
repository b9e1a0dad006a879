"""Training cases on the device: resampling them, and matching label maps to CTs."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .archive import LIVER, PANCREAS, SPLEEN, STOMACH, Volume
from .patch_grid import blur_volume

SOLID_ORGANS = (LIVER, SPLEEN, PANCREAS)
_MATCH_POINT_COUNT, _MATCH_OFFSET_COUNT, _MATCH_OFFSET_SD_MM = 600, 48, 14.0


class Patch(NamedTuple):
    """Tensors of one shape. `stomach` runs from 0 to 1; `labels` has the FLARE numbering."""

    image_hu: Tensor
    stomach: Tensor
    labels: Tensor
    is_observed: Tensor


class Case:
    """A volume whose positions are RAS mm from the centroid of its stomach."""

    def __init__(self, volume: Volume, device: str) -> None:
        labels = torch.from_numpy(volume.labels).to(device).float()
        image_hu = torch.zeros_like(labels)
        self.organ_hu = dict.fromkeys(SOLID_ORGANS, 80.0)
        if volume.image_hu is not None:
            image_hu = torch.from_numpy(volume.image_hu).to(device)
            for organ in SOLID_ORGANS:
                if (labels == organ).any():
                    self.organ_hu[organ] = float(image_hu[labels == organ].median())
        stomach = (labels == STOMACH).float()
        self._channels = torch.stack([image_hu, blur_volume(stomach, 0.6)])[None]
        self._labels = labels[None, None]
        self._spacing_mm = torch.tensor(volume.spacing_mm, device=device).float()
        self._centroid = stomach.nonzero().float().mean(dim=0)
        self._shape = torch.tensor(labels.shape, device=device)
        corners = torch.stack([0 * self._shape, self._shape])
        self.bounds_mm = ((corners - self._centroid) * self._spacing_mm).cpu().numpy()
        # grid_sample takes coordinates from -1 to 1, in reverse axis order.
        self._scale = (2 / self._spacing_mm / self._shape).flip(0)
        self._offset = ((2 * self._centroid + 1) / self._shape - 1).flip(0)

    def resample(self, positions_mm: Tensor) -> Patch:
        """Interpolate the case at `positions_mm` (X, Y, Z, 3)."""
        grid = torch.addcmul(self._offset, positions_mm.flip(-1), self._scale)[None]
        image_hu, stomach = functional.grid_sample(
            self._channels, grid, padding_mode="border", align_corners=False
        )[0]
        labels = functional.grid_sample(self._labels, grid, "nearest", align_corners=False)[0, 0]
        return Patch(image_hu, stomach, labels, grid[0].abs().amax(dim=-1) <= 1)

    def sample_organ_points(self, point_count: int) -> tuple[Tensor, Tensor]:
        """Return positions in mm (N, 3) of random labelled voxels, and their labels (N,)."""
        indices = self._labels[0, 0].nonzero()
        indices = indices[torch.randint(len(indices), (point_count,), device=indices.device)]
        return (indices - self._centroid) * self._spacing_mm, self._labels[0, 0][indices.unbind(1)]


class Transplant(NamedTuple):
    """A label map whose stomach centroid lies at `offset_mm` (3,) in the CT `host`."""

    donor: Case
    host: Case
    offset_mm: Tensor


def match_hosts(
    donor: Case, hosts: list[Case], rng: np.random.Generator, match_count: int = 4
) -> list[Transplant]:
    """Return the hosts and offsets at which the organs of `donor` overlap the host's best."""
    points_mm, labels = donor.sample_organ_points(_MATCH_POINT_COUNT)
    scores, transplants = [], []
    for index in rng.permutation(len(hosts))[: 3 * match_count]:
        offsets_mm = _MATCH_OFFSET_SD_MM * torch.randn(_MATCH_OFFSET_COUNT, 3, device=labels.device)
        patch = hosts[index].resample((offsets_mm[:, None] + points_mm)[None])
        is_blocked = ((patch.image_hu < -400) | (patch.image_hu > 250)) & (patch.labels != STOMACH)
        penalty = 4.0 * ((is_blocked | ~patch.is_observed) & (labels == STOMACH))
        score, best = ((patch.labels == labels).float() - penalty)[0].mean(dim=1).max(dim=0)
        scores.append(score)
        transplants.append(Transplant(donor, hosts[index], offsets_mm[best[None]][0]))
    ranking = torch.stack(scores).argsort(descending=True).tolist()
    return [transplants[index] for index in ranking[:match_count]]
