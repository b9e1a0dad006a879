"""The templates of the self-contained HTML reports, and the report of a fit."""

import base64
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from PIL import Image

from ..core.landmarks import LANDMARK_COLORS
from ..core.version import __version__
from ..fitting.result import Fit
from ..io.coordinates import convert_to_lps
from ..measurement.definitions import MEASUREMENT_DEFINITIONS
from ..measurement.mode_descriptions import describe_modes
from ..measurement.outlier_score import OUTLIER_SCORE_KEY, get_population_name
from ..rendering.color_scales import (
    DISTANCE_SCALE,
    SURFACE_STATUS_COLORS,
    UNCERTAINTY_SCALE,
    Z_SCORE_SCALE,
)
from ..rendering.montage import encode_png, render_standard_views
from .formatting import format_percentile
from .heatmap import compute_distance_colors

_SMALL_VIEW_WIDTH_PX = 220


def render_fit_report(fit: Fit) -> str:
    """Return the contents of report.html."""
    distance_views = render_standard_views(fit.surface, compute_distance_colors(fit), fit.landmarks)
    heatmaps = {"distance": (distance_views, DISTANCE_SCALE)}
    vertex_scalars, repair_views = {}, None
    if fit.completion:
        surface, statuses = fit.repair_map
        repair_views = render_standard_views(surface, SURFACE_STATUS_COLORS[statuses])
        vertex_scalars["uncertainty"] = fit.completion.uncertainty_mm, UNCERTAINTY_SCALE
    if fit.shape_outlier:
        vertex_scalars["z_score"] = fit.shape_outlier.vertex_z_scores, Z_SCORE_SCALE
    for name, (values, scale) in vertex_scalars.items():
        colors = scale.map_to_colors(values)
        heatmaps[name] = (
            render_standard_views(fit.surface, colors, None, _SMALL_VIEW_WIDTH_PX),
            scale,
        )
    return load_page_template("report").render(
        fit=fit,
        heatmaps=heatmaps,
        repair_views=repair_views,
        landmark_colors=LANDMARK_COLORS,
        convert_to_lps=convert_to_lps,
        mode_descriptions=describe_modes(fit.model),
        population=get_population_name(fit.model),
        outlier_percentile=fit.percentiles.get(OUTLIER_SCORE_KEY),
        notice=fit.model.provenance.get("notice", ""),
        digest=fit.source_model_digest,
    )


@cache
def load_page_template(name: str) -> Template:
    """Return templates/`name`.html.jinja, with autoescaping and the shared globals and filters."""
    environment = Environment(
        loader=PackageLoader(__package__, "templates"), autoescape=True, undefined=StrictUndefined
    )
    environment.globals.update(
        version=__version__, definitions=MEASUREMENT_DEFINITIONS, notice="", digest=""
    )
    environment.filters.update(data_url=_encode_data_url, percentile=format_percentile)
    return environment.get_template(f"{name}.html.jinja")


def _encode_data_url(image: Image.Image) -> str:
    return "data:image/png;base64," + base64.b64encode(encode_png(image)).decode()
