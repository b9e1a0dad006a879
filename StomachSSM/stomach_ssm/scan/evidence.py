"""Evidence about a segmentation from outside its own mask: neighboring organs and the CT."""

import re
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy import ndimage

from ..core.arrays import BoolArray, FloatArray
from ..geometry.morphology import fill_cavities
from ..geometry.surface import Surface
from ..geometry.voxels import (
    compute_box_affine,
    compute_enclosing_box,
    compute_voxel_volume_ml,
    extract_isosurface,
    voxelize_surface,
)

type NeighborName = Literal["oesophagus", "duodenum", "liver"]
NEIGHBOR_PATTERNS: dict[NeighborName, str] = {
    "oesophagus": "o?esophagus",
    "duodenum": "duodenum",
    "liver": "liver",
}

_SAMPLE_SPACING_MM = 2.0
GAS_SEARCH_MARGIN_MM = 70.0
_MAX_GAS_HU = -500.0
# Gas in the stomach lies directly on its contents; gas in the colon is behind two walls.
_MAX_GAS_CONTACT_DEPTH_MM = 4.0
_MIN_GAS_CONTACT_FRACTION = 0.4
_MIN_GAS_VOLUME_FRACTION = 0.02
_WALL_THICKNESS_MM = 2.0


class NeighborOrgan(NamedTuple):
    """(N, 3) RAS `points` in mm that fill an organ evenly, each for `point_volume_mm3`."""

    points: FloatArray
    point_volume_mm3: float

    @classmethod
    def from_mask(cls, mask: BoolArray, affine: FloatArray) -> Self:
        """Sample a 3D `mask`, whose (4, 4) `affine` maps voxel indices to RAS mm."""
        mask, affine = _subsample_grid(np.asarray(mask, dtype=bool), affine)
        points = np.argwhere(mask) @ affine[:3, :3].T + affine[:3, 3]
        return cls(points, 1000 * compute_voxel_volume_ml(affine))


def match_neighbor_name(segment_name: str) -> NeighborName | None:
    """Return the neighbor that a segment's name denotes, ignoring case and a trailing number."""
    for name, pattern in NEIGHBOR_PATTERNS.items():
        if re.fullmatch(rf"{pattern}([ _-]*\d+)?", segment_name.strip(), re.IGNORECASE):
            return name
    return None


def add_unlabeled_gas(surface: Surface, ct: np.ndarray, affine: FloatArray) -> Surface | None:
    """Return `surface` extended by the gas that lies on it in the `ct`, or None without any.

    A pocket counts if most of its floor, in a supine patient, rests on the segmentation.
    """
    box = compute_enclosing_box(surface.vertices, affine, ct.shape, GAS_SEARCH_MARGIN_MM)
    voxels, affine = _subsample_grid(ct[box], compute_box_affine(affine, box))
    mask = voxelize_surface(surface, voxels.shape, affine)
    spacing_mm = np.linalg.norm(affine[:3, :3], axis=0)
    pockets, pocket_count = ndimage.label((voxels < _MAX_GAS_HU) & ~mask)
    floor_counts, contact_counts = _count_floor_voxels(pockets, pocket_count, mask, affine)
    is_gastric = contact_counts > _MIN_GAS_CONTACT_FRACTION * floor_counts
    # The lungs and the air around the patient reach the border of the box.
    for axis in range(3):
        is_gastric[pockets.take([0, -1], axis=axis)] = False
    is_gastric[0] = False
    gas = is_gastric[pockets]
    if np.count_nonzero(gas) < _MIN_GAS_VOLUME_FRACTION * np.count_nonzero(mask):
        return None
    wall = spacing_mm <= 1.5 * _WALL_THICKNESS_MM
    structure = ndimage.generate_binary_structure(3, 1)[
        tuple(slice(None) if is_thin else slice(1, 2) for is_thin in wall)
    ]
    joined = mask | ndimage.binary_dilation(gas, structure)
    joined |= ndimage.binary_closing(joined) & ndimage.binary_dilation(gas, iterations=3)
    return extract_isosurface(fill_cavities(joined), affine)


def _count_floor_voxels(
    pockets: np.ndarray, pocket_count: int, mask: BoolArray, affine: FloatArray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each pocket's number of posterior border voxels, and of those that lie on `mask`."""
    axis = int(np.abs(affine[1, :3]).argmax())
    step = int(np.sign(affine[1, axis]))
    is_floor = (pockets > 0) & (np.roll(pockets, step, axis) == 0)
    depth = max(round(_MAX_GAS_CONTACT_DEPTH_MM / abs(affine[1, axis])), 1)
    is_supported = np.any([np.roll(mask, step * (n + 1), axis) for n in range(depth)], axis=0)
    return (
        np.bincount(pockets[is_floor], minlength=pocket_count + 1),
        np.bincount(pockets[is_floor & is_supported], minlength=pocket_count + 1),
    )


def _subsample_grid(voxels: np.ndarray, affine: FloatArray) -> tuple[np.ndarray, FloatArray]:
    steps = np.maximum(_SAMPLE_SPACING_MM // np.linalg.norm(affine[:3, :3], axis=0), 1).astype(int)
    return voxels[:: steps[0], :: steps[1], :: steps[2]], affine @ np.diag([*steps, 1])
