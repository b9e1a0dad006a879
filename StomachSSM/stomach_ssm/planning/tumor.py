"""A tumour, and where it lies on the stomach's wall."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import FloatArray, compute_row_norms
from ..core.errors import InputError
from ..geometry.surface import Surface
from .settings import check_setting_limits
from .transection import Transection
from .wall_coordinates import WallCoordinates

THIRD_NAMES = ("upper", "middle", "lower")
WALL_NAMES = ("lesser curvature", "anterior wall", "greater curvature", "posterior wall")
# A tumour farther than this from the wall is probably in other coordinates or another organ.
_MAX_GAP_MM = 15.0
# A third or a wall counts as involved from this fraction of the tumour's area.
_MIN_INVOLVED_FRACTION = 0.1
_MAX_SOURCE_COUNT = 2000


@dataclass(frozen=True, eq=False)
class Tumor:
    """The wall within `radius_mm` of the projections of (N, 3) RAS `points` onto it."""

    points: FloatArray
    radius_mm: float = 0.0
    surface: Surface | None = None

    @classmethod
    def from_point(cls, point: ArrayLike, radius_mm: float) -> Self:
        """Return a round tumour. Raises InputError for an invalid `point` or `radius_mm`."""
        check_setting_limits("radius_mm", radius_mm)
        position = np.asarray(point, float)
        if position.shape != (3,) or not np.isfinite(position).all():
            message = f"The tumour's position is {position.tolist()}. Give three finite numbers."
            raise InputError(message, code="invalid_tumour")
        return cls(position[None], radius_mm)

    @classmethod
    def from_surface(cls, surface: Surface) -> Self:
        """Return the tumour inside a closed `surface`. Raises InputError if that is empty."""
        if not len(surface.faces) or not np.isfinite(surface.vertices).all():
            message = "The tumour's segment is empty or has invalid coordinates. Segment it again."
            raise InputError(message, code="invalid_tumour")
        stride = -(-len(surface.vertices) // _MAX_SOURCE_COUNT)
        return cls(surface.vertices[::stride], 0.0, surface)


@dataclass(frozen=True, eq=False)
class TumorLocation:
    """`distances_mm` are those of the vertices from the tumour's edge, negative within it."""

    distances_mm: FloatArray
    measurements: dict[str, Any]

    @classmethod
    def from_tumor(cls, tumor: Tumor, wall: WallCoordinates) -> Self:
        """Locate `tumor`. Raises InputError if it is not at the wall."""
        surface = wall.surface
        gaps_mm, _, sources = surface.find_closest_points(tumor.points)
        if gaps_mm.min() > _MAX_GAP_MM + tumor.radius_mm:
            raise InputError(
                f"The tumour lies {gaps_mm.min() - tumor.radius_mm:.0f} mm from the wall, "
                f"and the limit is {_MAX_GAP_MM:g} mm. Check its position and coordinate system.",
                code="tumour_off_wall",
            )
        if tumor.surface:
            is_enclosed = tumor.surface.compute_signed_distances(surface.vertices) < 0
            is_boxed = (surface.vertices > tumor.points.min(axis=0)) & (
                surface.vertices < tumor.points.max(axis=0)
            )
            sources = np.vstack([sources, surface.vertices[is_enclosed & is_boxed.all(axis=1)]])
        distances_mm = wall.graph.compute_distances(sources)[0] - tumor.radius_mm
        is_involved = distances_mm <= max(float(distances_mm.min()), 1.5)
        areas_mm2 = compute_row_norms(surface.vertex_area_vectors) * is_involved
        thirds = _rank_involved(_label_thirds(wall), areas_mm2, THIRD_NAMES)
        walls = _rank_involved(_label_walls(wall), areas_mm2, WALL_NAMES)
        gej_mm, pylorus_mm = (
            max(float(wall.graph.interpolate_values(values, sources).min()) - tumor.radius_mm, 0.0)
            for values in (wall.gej_distances_mm, wall.pylorus_distances_mm)
        )
        measurements = {
            "tumour_third": thirds[0],
            "tumour_wall": "circumferential" if len(walls) == len(WALL_NAMES) else walls[0],
            "involved_thirds": thirds,
            "involved_walls": walls,
            "tumour_to_gej_mm": gej_mm,
            "tumour_to_pylorus_mm": pylorus_mm,
        }
        return cls(distances_mm, measurements)


def _label_thirds(wall: WallCoordinates) -> np.ndarray:
    """Return each vertex's index in `THIRD_NAMES`."""
    cuts = (Transection(wall, (fraction, fraction)) for fraction in (1 / 3, 2 / 3))
    return np.sum([cut.distal_depths_mm > 0 for cut in cuts], axis=0)


def _label_walls(wall: WallCoordinates) -> np.ndarray:
    """Return each vertex's index in `WALL_NAMES`, which are equal quarters of the girth."""
    half_girths_mm = wall.lesser_distances_mm + wall.greater_distances_mm
    fractions = wall.lesser_distances_mm / np.maximum(half_girths_mm, 1e-6)
    return np.select([fractions < 0.25, fractions > 0.75, wall.is_anterior], [0, 2, 1], 3)


def _rank_involved(labels: np.ndarray, areas_mm2: FloatArray, names: tuple[str, ...]) -> list[str]:
    fractions = np.bincount(labels, areas_mm2, len(names)) / areas_mm2.sum()
    return [names[i] for i in np.argsort(-fractions) if fractions[i] >= _MIN_INVOLVED_FRACTION]
