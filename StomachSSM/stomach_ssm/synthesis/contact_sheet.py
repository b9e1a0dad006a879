"""The contact sheet: thumbnails of a data set's shapes."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from PIL import Image

from ..core.landmarks import OPENING_LABELS
from ..core.parallel import TaskExecutor
from ..measurement.type_profiles import SHAPE_TYPES
from ..rendering.color_scales import SURFACE_COLOR
from ..rendering.montage import make_upright_camera, render_montage
from ..rendering.rasterizer import render_surface
from .generator import get_target_dimensions
from .proportions import compute_mahalanobis_distance
from .shape_types import compute_type_weights
from .sources import ShapeSource

_COLUMN_COUNT = 10
_LEADING_ROW_COUNT = 3
_THUMBNAIL_WIDTH_PX = 150


def render_contact_sheet(
    source: ShapeSource, rows: Sequence[dict[str, Any]], executor: TaskExecutor
) -> bytes:
    """Return a PNG of the most typical shapes of each type and the first shapes of the data set.

    `rows` are the rows of shapes.csv.
    """
    sections = {}
    for name in SHAPE_TYPES:
        if type_rows := [row for row in rows if row.get("main_type") == name]:
            typical_rows = sorted(type_rows, key=_compute_atypicality)[:_COLUMN_COUNT]
            sections[f"{name[0].upper()}{name[1:]}: the clearest of {len(type_rows):,}"] = (
                typical_rows
            )
    sections[f"The first of all {len(rows):,}"] = list(rows[: _COLUMN_COUNT * _LEADING_ROW_COUNT])
    indices = sorted({row["index"] for section_rows in sections.values() for row in section_rows})
    images = executor.map_tasks(partial(_render_thumbnail, source), indices, "Contact sheet")
    thumbnails = dict(zip(indices, images, strict=True))
    return render_montage(
        [
            (
                heading,
                [
                    (thumbnails[row["index"]], "#{index}, {volume_ml:.0f} ml".format(**row))
                    for row in section_rows
                ],
            )
            for heading, section_rows in sections.items()
        ],
        _COLUMN_COUNT,
    )


def _compute_atypicality(row: dict[str, Any]) -> float:
    """Return a score that is lowest for an unblended type with typical proportions."""
    return float(
        0.1 * compute_mahalanobis_distance(get_target_dimensions(row))
        - compute_type_weights(row).max()
    )


def _render_thumbnail(source: ShapeSource, index: int) -> Image.Image:
    surface, anatomy = source.sample_shape(index).surface, source.anatomy
    openings = {
        name: anatomy.get_landmark_positions(surface.vertices)[name] for name in OPENING_LABELS
    }
    return render_surface(
        surface, SURFACE_COLOR, make_upright_camera(surface, anatomy, _THUMBNAIL_WIDTH_PX), openings
    )
