"""The paper's figures 3, 5 and 6, and the files of an evaluation."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

from ..core.errors import InputError
from ..fitting.pipeline import DEFAULT_COMPONENT_COUNT, fit
from ..io.atomic import stage_output_files
from ..io.filenames import EVALUATION_FILENAMES
from ..io.tables import serialize_csv
from ..model.shape_model import ShapeModel
from ..rendering.color_scales import DEFAULT_CLIP_MM, SEQUENTIAL_COLORMAP, SURFACE_COLOR
from ..rendering.montage import make_upright_camera
from ..rendering.rasterizer import render_surface
from ..reporting.heatmap import compute_distance_colors
from ..training.specificity import SPECIFICITY_SAMPLE_COUNT, list_mode_counts
from .curves import ModelEvaluation, read_case_scan

_MODE_COEFFICIENTS_SD = (-3, -1.5, 0, 1.5, 3)
_PLOTTED_FIT_COUNT = 6
_IMAGE_WIDTH_PX = 260


def write_evaluation(
    evaluation: ModelEvaluation,
    output_directory: Path,
    overwrite: bool = False,
    format_error: Callable[[InputError], str] = str,
) -> None:
    """Write the tables and figures. Raises InputError if one exists and `overwrite` is not set."""
    with stage_output_files(output_directory, EVALUATION_FILENAMES, overwrite) as staging_directory:
        (staging_directory / "curves.csv").write_bytes(
            serialize_csv(evaluation.compute_curve_rows())
        )
        _plot_curves(evaluation).savefig(staging_directory / "curves.png")
        _plot_modes(evaluation.model).savefig(staging_directory / "modes.png")
        if evaluation.cases:
            (staging_directory / "cases.csv").write_bytes(
                serialize_csv(evaluation.make_case_rows(format_error))
            )
            _plot_fits(evaluation).savefig(staging_directory / "fits.png")


def _plot_curves(evaluation: ModelEvaluation) -> Figure:
    rows = evaluation.compute_curve_rows()
    column = {name: np.array([row[name] for row in rows], float) for name in rows[0]}
    figure = Figure((13, 4), 110, layout="constrained")
    compactness_axes, generalization_axes, specificity_axes = figure.subplots(1, 3)
    counts, variance_percent = (
        column["components"],
        100 * np.cumsum(evaluation.model.variance_shares),
    )
    compactness_axes.plot(np.arange(len(variance_percent)) + 1, variance_percent)
    compactness_axes.set(title="Compactness", ylabel="Variance explained, %", ylim=(0, 101))
    if evaluation.held_out_cases:
        label = f"Test cases, mean ± SD (n = {len(evaluation.held_out_cases)})"
        sd_mm = np.nan_to_num(column["generalisation_sd_mm"])
        generalization_axes.errorbar(
            counts, column["generalisation_mm"], sd_mm, marker=".", label=label
        )
    if evaluation.training_cases:
        label = f"Cases that it was trained on (n = {len(evaluation.training_cases)})"
        generalization_axes.plot(counts, column["trained_on_mm"], "--", color="grey", label=label)
    generalization_axes.set(title="Generalisation", ylabel="Distance from the scan, mm")
    if evaluation.model.training_statistics.specificity_mm:
        specificity_axes.plot(
            counts,
            column["specificity_mm"],
            marker=".",
            label=f"{SPECIFICITY_SAMPLE_COUNT:,} samples",
        )
    specificity_axes.set(title="Specificity", ylabel="Distance to the nearest training shape, mm")
    for axes, placeholder in (
        (generalization_axes, "No test cases were given"),
        (specificity_axes, "Not measured"),
    ):
        if axes.has_data():
            axes.legend()
        else:
            axes.text(0.5, 0.5, placeholder, ha="center", transform=axes.transAxes)
    for axes in figure.axes:
        axes.set(xlabel="Modes", xlim=(0, counts[-1] + 1), ylim=(0, 1.05 * axes.get_ylim()[1]))
        axes.grid(alpha=0.3)
    return figure


def _plot_modes(model: ShapeModel) -> Figure:
    figure = Figure((9, 9), 120, layout="constrained")
    camera = make_upright_camera(model.instance(), model.anatomy, _IMAGE_WIDTH_PX)
    camera = replace(camera, width_mm=1.55 * camera.width_mm)
    axes_grid = figure.subplots(len(_MODE_COEFFICIENTS_SD), len(_MODE_COEFFICIENTS_SD))
    for (row, column), axes in np.ndenumerate(axes_grid):
        beta = [_MODE_COEFFICIENTS_SD[column], _MODE_COEFFICIENTS_SD[::-1][row]]
        axes.imshow(
            render_surface(model.instance(beta[: model.component_count]), SURFACE_COLOR, camera)
        )
        axes.set(
            xlabel=f"{beta[0]:+g}", ylabel=f"{beta[1]:+g}", xticks=[], yticks=[], frame_on=False
        )
        axes.label_outer()
    figure.supxlabel("First mode, SD")
    figure.supylabel("Second mode, SD")
    return figure


def _plot_fits(evaluation: ModelEvaluation) -> Figure:
    """Plot cases at evenly spaced ranks, from the lowest to the highest distance."""
    model = evaluation.model
    mode_count = min(DEFAULT_COMPONENT_COUNT, model.component_count)
    count_index = list_mode_counts(model).index(mode_count)
    ranked = sorted(
        evaluation.held_out_cases or evaluation.training_cases,
        key=lambda case: case.distances[count_index].symmetric_mean_mm,
    )
    ranks = np.unique(np.linspace(0, len(ranked) - 1, _PLOTTED_FIT_COUNT).round().astype(int))
    figure = Figure((2.2 * len(ranks) + 1.5, 5), 120, layout="constrained")
    axes_grid = figure.subplots(2, len(ranks), squeeze=False)
    for rank, (scan_axes, fit_axes) in zip(ranks, axes_grid.T, strict=True):
        result = fit(read_case_scan(ranked[rank].files, evaluation.labels), model, refine=False)
        scan, camera = (
            result.scan.surface,
            make_upright_camera(result.surface, model.anatomy, _IMAGE_WIDTH_PX),
        )
        colors = compute_distance_colors(result)
        scan_axes.imshow(render_surface(scan, SURFACE_COLOR, camera))
        fit_axes.imshow(render_surface(result.surface, colors, camera))
        title = f"{rank + 1} of {len(ranked)}"
        if not evaluation.held_out_cases:
            title += ", trained on"
        scan_axes.set(title=title, ylabel="Scan")
        distance = f"{result.distances.symmetric_mean_mm:.2f} mm, {result.verdict}"
        fit_axes.set(xlabel=distance, ylabel=f"Fit, {mode_count} modes")
    for axes in axes_grid.flat:
        axes.set(xticks=[], yticks=[], frame_on=False)
        axes.label_outer()
    color_scale = ScalarMappable(
        Normalize(0, DEFAULT_CLIP_MM),
        LinearSegmentedColormap.from_list("", SEQUENTIAL_COLORMAP / 255),
    )
    figure.colorbar(color_scale, ax=axes_grid[1], label="mm to the scan", extend="max")
    return figure
