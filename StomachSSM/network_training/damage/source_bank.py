"""The undamaged shapes from which training examples are generated."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from . import source_format as source
from .fields import compute_signed_distances, refine_signed_distances
from .screening import find_usable_cases


@dataclass(frozen=True)
class SourceBank:
    """Signed distances and key points of S shapes; see `source_format` for the units.

    `stomachs` is (S, 1, SOURCE_SIZE**3); `neighbors` is (S, 3, N) at half that resolution.
    The `*_indices` select the real stomachs, the shape model's samples and the other organs.
    """

    stomachs: Tensor
    neighbors: Tensor
    key_points: Tensor
    normals: Tensor
    has_contact: Tensor
    real_indices: Tensor
    sample_indices: Tensor
    organ_indices: Tensor

    @classmethod
    def from_archive(cls, archive: Mapping[str, np.ndarray], is_held_out: bool) -> SourceBank:
        """Load one side of the split by patient. Shape model samples are never held out."""
        is_selected = archive["is_held_out"] == is_held_out
        is_selected &= find_usable_cases(archive["name"], archive["has_contact"])
        rows = {
            key: torch.as_tensor(archive[key][is_selected])
            for key in ("kind", "occupancy", "neighbors", "key_points", "normals", "has_contact")
        }
        return cls(
            stomachs=torch.stack(list(map(_compute_stomach_distances, rows["occupancy"]))),
            neighbors=torch.stack(list(map(_compute_neighbor_distances, rows["neighbors"]))),
            key_points=rows["key_points"].float(),
            normals=rows["normals"].float(),
            has_contact=rows["has_contact"],
            real_indices=(rows["kind"] == source.REAL_STOMACH).nonzero()[:, 0],
            sample_indices=(rows["kind"] == source.MODEL_SAMPLE).nonzero()[:, 0],
            organ_indices=(rows["kind"] == source.OTHER_ORGAN).nonzero()[:, 0],
        )


def _compute_half_resolution_distances(occupancy: Tensor) -> Tensor:
    pooled = functional.avg_pool3d(occupancy[None], 2)[0]
    return compute_signed_distances(pooled, 2 * source.SOURCE_SPACING)


def _compute_stomach_distances(stored: Tensor) -> Tensor:
    occupancy = stored / 255
    coarse = _compute_half_resolution_distances(occupancy)[None, None]
    distances = functional.interpolate(coarse, occupancy.shape, mode="trilinear")[0, 0]
    return refine_signed_distances(distances, occupancy, source.SOURCE_SPACING).view(1, -1)


def _compute_neighbor_distances(labels: Tensor) -> Tensor:
    if not labels.any():
        return torch.ones(3, labels.numel() // 8)
    values = (source.OESOPHAGUS, source.DUODENUM, source.SOLID_ORGAN)
    distances = [_compute_half_resolution_distances((labels == value).float()) for value in values]
    return torch.stack(distances).flatten(1)
