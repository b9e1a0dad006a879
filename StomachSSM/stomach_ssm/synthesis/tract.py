"""The paper's tract: schematic tubes on the two openings, which are never fitted or measured."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation

from ..core.arrays import FloatArray, IntArray, compute_row_norms, cross_rows, normalize_rows
from ..geometry.polylines import compute_arc_lengths
from ..geometry.pose import Pose
from ..geometry.surface import Surface
from .generator import Generator, SyntheticStomach

# The paper's parts and colours.
TRACT_COLORS = {
    "mouth": (220, 50, 50),
    "pharynx": (245, 215, 60),
    "oesophagus": (70, 175, 80),
    "duodenum": (60, 90, 220),
}
# Each control point: its offset from the previous one in RAS mm, its radius in mm, and the part
# that ends at it.
_UPPER_CONTROL_POINTS = (
    ((4, -2, 30), 8, "oesophagus"),
    ((0, -8, 90), 8, "oesophagus"),
    ((0, 4, 100), 7, "oesophagus"),
    ((0, 3, 45), 12, "pharynx"),
    ((0, 8, 40), 13, "pharynx"),
    ((0, 30, 16), 16, "mouth"),
    ((0, 40, -3), 15, "mouth"),
)
_LOWER_CONTROL_POINTS = (
    ((14, -16, -4), 12, "duodenum"),
    ((4, -12, -30), 11, "duodenum"),
    ((-10, 0, -32), 11, "duodenum"),
    ((-42, 6, -8), 11, "duodenum"),
    ((-38, 0, 16), 10, "duodenum"),
)
_STUMP_LENGTH_MM = 18.0
_RING_SPACING_MM = 4.0


class Tract(NamedTuple):
    """Two open-ended tubes. `part_indices` is the (V,) index of each vertex into `TRACT_COLORS`."""

    surface: Surface
    part_indices: IntArray


def build_tract(stomach: SyntheticStomach, generator: Generator) -> Tract:
    """Return tubes that start on the rings of the openings and follow the stomach's rotation."""
    rotation = Pose.from_point_pairs(generator.template.mean, stomach.wall.vertices).rotation
    angle = np.radians(stomach.parameters["oesophageal_rotation_deg"])
    stump_rotation = Rotation.from_rotvec(angle * generator.skeleton.upright_axes[2]).as_matrix()
    upper = _build_tube(
        stomach,
        "oesophageal_opening",
        "GEJ",
        _UPPER_CONTROL_POINTS,
        rotation,
        rotation @ stump_rotation @ rotation.T,
    )
    lower = _build_tube(
        stomach, "pyloric_opening", "Pylorus", _LOWER_CONTROL_POINTS, rotation, np.eye(3)
    )
    return Tract(
        Surface.from_parts(upper.surface, lower.surface),
        np.append(upper.part_indices, lower.part_indices),
    )


def _build_tube(
    stomach: SyntheticStomach,
    opening: str,
    landmark: str,
    control_points: tuple[tuple[tuple[int, int, int], int, str], ...],
    rotation: FloatArray,
    stump_rotation: FloatArray,
) -> Tract:
    ring = stomach.anatomy.curves[opening].on(stomach.wall.vertices)[:-1]
    center, outward = (
        ring.mean(axis=0),
        stomach.wall.normals[stomach.anatomy.landmark_vertices[landmark]],
    )
    rim = ring - center
    if cross_rows(rim, np.roll(rim, -1, axis=0)).sum(axis=0) @ outward < 0:
        rim = rim[::-1]
    offsets, radii, names = zip(*control_points, strict=True)
    # The first segment is normal to the surface; the second is rotated by `stump_rotation`.
    stump = _STUMP_LENGTH_MM * np.array(
        [0.5 * outward, stump_rotation @ normalize_rows((outward + rotation[:, 2])[None])[0]]
    )
    knots = np.cumsum(np.vstack([center, stump, np.array(offsets) @ rotation.T]), axis=0)
    arc_lengths, rim_radius_mm = compute_arc_lengths(knots), compute_row_norms(rim).mean()
    ring_arc_lengths = np.linspace(0, arc_lengths[-1], round(arc_lengths[-1] / _RING_SPACING_MM))
    spline = PchipInterpolator(
        arc_lengths, np.column_stack([knots, [rim_radius_mm] * 3 + list(radii)])
    )
    rings, previous_tangent = [], outward
    for (*point, radius), tangent in zip(
        spline(ring_arc_lengths), normalize_rows(spline(ring_arc_lengths, 1)[:, :3]), strict=True
    ):
        rings.append(point + rim * radius / rim_radius_mm)
        rim, previous_tangent = (
            Rotation.align_vectors(tangent, previous_tangent)[0].apply(rim),
            tangent,
        )
    knot_part_indices = [list(TRACT_COLORS).index(name) for name in (*names[:1] * 3, *names)]
    part_indices = np.repeat(
        np.array(knot_part_indices, np.uint8)[
            np.searchsorted(arc_lengths, ring_arc_lengths - 1e-6)
        ],
        len(rim),
    )
    return Tract(Surface(np.vstack(rings), _triangulate_tube(len(rings), len(rim))), part_indices)


def _triangulate_tube(ring_count: int, ring_size: int) -> IntArray:
    indices = np.arange((ring_count - 1) * ring_size).reshape(-1, ring_size)
    next_indices = np.roll(indices, -1, axis=1)
    corners = [
        indices,
        next_indices,
        next_indices + ring_size,
        indices,
        next_indices + ring_size,
        indices + ring_size,
    ]
    return np.stack(corners, axis=-1).reshape(-1, 3)
