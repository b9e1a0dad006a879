"""The figures of an analysis, for its page and for publication."""

import io
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image

from ..core.arrays import FloatArray
from ..measurement.definitions import MEASUREMENT_DEFINITIONS
from ..rendering.color_scales import ColorScale
from ..rendering.rasterizer import Camera, render_surface
from ..statistics.covariates import Covariate
from ..statistics.result import Analysis
from .effect_maps import make_effect_scale, render_effect_views
from .statistics_text import format_p_value

_DPI = 300
_WIDTH_IN = 6.6
_VIEW_WIDTH_PX = 540
_PANEL_COLUMN_COUNT = 5
_MAX_PREDICTED_SHAPE_COUNT = 6
# Above this, the data points of an SVG are embedded as an image.
_MAX_VECTOR_POINT_COUNT = 2000
_VIEW_TITLES = {"front": "From the front", "back": "From the back", "above": "From above"}
# Column names are the user's text, so a $ must not start a formula. SVG text stays editable.
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "0",
    "font.size": 7,
}
_POINT_COLOR, _FIT_COLOR = "#235faf", "#b9271d"


@rc_context(_STYLE)
def render_effect_figure(analysis: Analysis, term_name: str) -> bytes:
    """Return a PNG of the term's effect map, with the significant regions outlined."""
    effect = analysis.effect_maps[term_name]
    term, values_mm = effect.term, effect.estimate_mm
    if len(term.contrasts) > 1:
        title, label = f"{term.name}: root mean square of its contrasts", "mm"
    else:
        title, label = f"{term.name}: {next(iter(term.contrasts))}", "mm outward"
        if not any(analysis.design.covariates[factor.column].levels for factor in term.factors):
            sd = analysis.design.matrix[:, term.columns[0]].std(ddof=1)
            title, values_mm = f"{term.name}: per SD ({sd:.3g})", values_mm * sd
    scale = make_effect_scale(values_mm, is_signed=len(term.contrasts) == 1)
    views = render_effect_views(
        analysis.mean_surface, values_mm, effect.p_adjusted, scale, _VIEW_WIDTH_PX
    )
    images = {_VIEW_TITLES.get(view, view): image for view, image in views.items()}
    return _render_image_row(images, title, scale, label)


@rc_context(_STYLE)
def render_prediction_figure(analysis: Analysis, column: str) -> bytes:
    """Return a PNG of the predicted shapes along `column`, colored by offset from the mean."""
    prediction, mean = analysis.predictions[column], analysis.mean_surface
    count = min(
        len(prediction.labels), _MAX_PREDICTED_SHAPE_COUNT if prediction.is_categorical else 3
    )
    indices = np.linspace(0, len(prediction.labels) - 1, count).round().astype(int)
    offsets_mm = np.einsum("lvi,vi->lv", prediction.vertices - mean.vertices, mean.normals)
    scale = make_effect_scale(offsets_mm)
    camera = Camera.from_points(prediction.vertices.reshape(-1, 3), "front", _VIEW_WIDTH_PX)
    images = {
        prediction.labels[index]: render_surface(
            mean.with_vertices(prediction.vertices[index]),
            scale.map_to_colors(offsets_mm[index]),
            camera,
        )
        for index in indices
    }
    title = f"Predicted shape by {column}, from the front"
    return _render_image_row(images, title, scale, "mm outward from the mean")


@rc_context(_STYLE)
def render_measurement_figure(analysis: Analysis, column: str) -> bytes:
    """Return an SVG with one panel per measurement: its data points against `column`."""
    covariate = analysis.design.covariates[column]
    p_values = {
        test.outcome: test.p_adjusted for test in analysis.tests if test.term.name == column
    }
    row_count = math.ceil(len(analysis.measurements) / _PANEL_COLUMN_COUNT)
    figure = Figure((9, 1.8 * row_count + 0.3))
    figure.subplots_adjust(0.06, 0.1, 0.99, 0.93, 0.45, 0.62)
    figure.supxlabel(column)
    for index, (name, values) in enumerate(analysis.measurements.items(), start=1):
        axes = figure.add_subplot(row_count, _PANEL_COLUMN_COUNT, index)
        _plot_measurement(axes, covariate, values, analysis)
        definition = MEASUREMENT_DEFINITIONS[name]
        suffix = f"\nadjusted p {format_p_value(p_values[name])}" if name in p_values else ""
        # Fixed positions skip matplotlib's slow measuring of the tick labels.
        axes.set_title(f"{definition.label}, {definition.unit}{suffix}", fontsize=7.5, y=1)
        axes.yaxis.set_major_locator(MaxNLocator(4))
        axes.xaxis.set_label_coords(0.5, 0)
        axes.yaxis.set_label_coords(0, 0.5)
        axes.spines[["top", "right"]].set_visible(False)
    return _encode_figure(figure, "svg")


def _plot_measurement(
    axes: Axes, covariate: Covariate, values: FloatArray, analysis: Analysis
) -> None:
    positions, subject_indices = covariate.values, analysis.subject_indices
    is_rasterized = len(values) > _MAX_VECTOR_POINT_COUNT
    if levels := covariate.levels:
        means = [values[positions == index].mean() for index in range(len(levels))]
        centers = np.arange(len(levels))
        axes.hlines(means, centers - 0.33, centers + 0.33, _FIT_COLOR, zorder=3)
        axes.set_xticks(centers, levels, rotation=25 if len("".join(levels)) > 22 else 0)
        jitter = np.random.default_rng(0).uniform(-0.18, 0.18, len(values))
        positions = positions + jitter[subject_indices]
    else:
        ends = np.array([positions.min(), positions.max()])
        line = np.polynomial.Polynomial.fit(positions, values, 1)
        axes.plot(ends, line(ends), color=_FIT_COLOR, zorder=3)
        axes.xaxis.set_major_locator(MaxNLocator(4))
    points = np.column_stack([positions, values])[np.lexsort([positions, subject_indices])]
    is_same_subject = np.diff(np.sort(subject_indices)) == 0
    segments = list(np.stack([points[:-1], points[1:]], axis=1)[is_same_subject])
    axes.add_collection(LineCollection(segments, colors="0.75", lw=0.4, rasterized=is_rasterized))
    axes.plot(*points.T, ".", color=_POINT_COLOR, ms=5, mew=0, alpha=0.7, rasterized=is_rasterized)


def _render_image_row(
    images: Mapping[str, Image.Image], title: str, scale: ColorScale, label: str
) -> bytes:
    figure, width = Figure((_WIDTH_IN, 2.4)), 0.87 / len(images)
    figure.suptitle(title, x=0.02, ha="left", fontsize=9)
    for index, (caption, image) in enumerate(images.items()):
        axes = figure.add_axes((index * width, 0.1, width, 0.78))
        axes.imshow(image, interpolation="bilinear", interpolation_stage="rgba")
        axes.set_axis_off()
        figure.text((index + 0.5) * width, 0.04, caption, ha="center")
    colors = ScalarMappable(
        Normalize(*scale.compute_tick_values(2)),
        LinearSegmentedColormap.from_list("", scale.colormap / 255),
    )
    figure.colorbar(colors, figure.add_axes((0.885, 0.17, 0.016, 0.64)), label=label)
    return _encode_figure(figure, "png")


def _encode_figure(figure: Figure, file_format: str) -> bytes:
    buffer = io.BytesIO()
    # Without a date, the same analysis gives the same file.
    options: dict[str, Any] = (
        {"metadata": {"Date": None}}
        if file_format == "svg"
        else {"pil_kwargs": {"compress_level": 3}}
    )
    figure.savefig(buffer, format=file_format, dpi=_DPI, **options)
    return buffer.getvalue()
