"""The output files of a comparison."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import BoolArray
from ..io.filenames import COMPARISON_FILENAMES
from ..io.meshes import serialize_mesh
from ..io.tables import serialize_csv
from ..rendering.color_scales import SURFACE_COLOR, ColorScale
from ..rendering.rasterizer import Camera, render_surface
from ..statistics.paired_comparison import Comparison
from ..statistics.settings import DEFAULT_PERMUTATION_COUNT, SIGNIFICANCE_LEVEL
from . import statistics_text
from .effect_maps import render_effect_views
from .html import load_page_template
from .output_files import serialize_summary, write_output_files

_VIEW_WIDTH_PX = 360


def write_comparison(
    comparison: Comparison, output_directory: Path | str, overwrite: bool = False
) -> None:
    """Write all of `COMPARISON_FILENAMES`, or none.

    Raises InputError if the directory is not writable, or if a file exists and not `overwrite`.
    """
    (first_surface, second_surface), arrays = comparison.surfaces, comparison.vertex_arrays
    is_significant = arrays.get("p_corrected", np.ones(1)) <= SIGNIFICANCE_LEVEL
    summary: dict[str, Any] = {"names": comparison.names, "changes": comparison.rows}
    if comparison.group_sizes:
        summary["group_sizes"] = comparison.group_sizes
        summary["paired"] = comparison.is_paired
        summary["tests"] = comparison.test_rows
        summary["wall"] = {
            "least_p_corrected": arrays["p_corrected"].min(),
            "significant_share": is_significant.mean(),
        }
    point_data = {name: values.astype(np.float32) for name, values in arrays.items()}
    verdict_column = {"verdict": comparison.verdict} if comparison.verdict else {}
    contents = (
        serialize_mesh(first_surface, ".vtp", point_data),
        serialize_mesh(second_surface, ".vtp"),
        serialize_csv([row | verdict_column for row in comparison.rows]),
        _render_comparison_report(comparison, is_significant).encode(errors="replace"),
        serialize_summary(comparison, summary),
    )
    write_output_files(COMPARISON_FILENAMES, contents, output_directory, overwrite)


def make_displacement_scale(comparison: Comparison) -> ColorScale:
    """Return a signed scale up to the 95th percentile displacement, rounded up to even mm."""
    limit_mm = np.percentile(np.abs(comparison.vertex_arrays["displacement"]), 95)
    return ColorScale(2 * max(math.ceil(limit_mm / 2), 2), is_signed=True)


def _render_comparison_report(comparison: Comparison, is_significant: BoolArray) -> str:
    first_surface, scale = comparison.surfaces[0], make_displacement_scale(comparison)
    arrays = comparison.vertex_arrays
    p_values = arrays.get("p_corrected", np.ones_like(arrays["displacement"]))
    all_vertices = np.vstack([surface.vertices for surface in comparison.surfaces])
    camera = Camera.from_points(all_vertices, "front", 300)
    surface_views = {
        f"{name}, from the front": render_surface(surface, SURFACE_COLOR, camera)
        for name, surface in zip(comparison.names, comparison.surfaces, strict=True)
    }
    return load_page_template("comparison").render(
        comparison=comparison,
        displacement_views=render_effect_views(
            first_surface, arrays["displacement"], p_values, scale, _VIEW_WIDTH_PX
        ),
        surface_views=surface_views,
        text=statistics_text,
        scale=scale,
        significant_fraction=is_significant.mean(),
        significance_level=SIGNIFICANCE_LEVEL,
        permutation_count=DEFAULT_PERMUTATION_COUNT,
    )
