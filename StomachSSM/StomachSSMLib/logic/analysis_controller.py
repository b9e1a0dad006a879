"""Analyzes a batch in the worker, and shows the predicted shape along a covariate."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from slicer.i18n import tr as _

from stomach_ssm.core.arrays import FloatArray
from stomach_ssm.core.errors import InputError
from stomach_ssm.geometry.polylines import interpolate_rows
from stomach_ssm.geometry.surface import Surface
from stomach_ssm.reporting.effect_maps import make_effect_scale
from stomach_ssm.reporting.statistics_text import format_estimate, format_outcome, format_p_value

from ..jobs.job_files import RESULT_FILENAME, Task
from ..jobs.job_runner import Job, JobRunner
from ..mrml.nodes import center_3d_views, show_surface, show_table
from ..mrml.parameter_node import ParameterStore
from ..mrml.settings import FitSettings
from ..mrml.shape_display import apply_color_scale, set_node_visibility
from ..mrml.study_settings import SLIDER_MAXIMUM, AnalysisInputSettings
from .base_controller import BaseController

PREDICTED_SHAPE_ROLE, TESTS_ROLE = "PredictedShape", "Tests"


@dataclass(frozen=True, eq=False)
class AnalysisResult:
    """The output of `run_analysis_task`. `predictions` and `effects` follow `metadata`'s order."""

    mean: Surface
    predictions: list[FloatArray]
    effects: FloatArray
    metadata: dict[str, Any]

    @classmethod
    def from_job_directory(cls, directory: Path) -> Self:
        """Read the result of a finished job."""
        with np.load(directory / RESULT_FILENAME) as arrays:
            metadata = json.loads(str(arrays["metadata"]))
            indices = range(len(metadata["covariates"]))
            predictions = [arrays[f"prediction_{index}"] for index in indices]
            mean = Surface(arrays["vertices"], arrays["faces"])
            return cls(mean, predictions, arrays["effects"], metadata)


class AnalysisView(NamedTuple):
    """The covariate, the slider's `position`, and the coloring: 0, or a term's index plus 1."""

    covariate_index: int = 0
    position: int = SLIDER_MAXIMUM
    coloring_index: int = 0


class AnalysisController(BaseController):
    """Owns the `job`, its `error` and its `result`, which is displayed as `view` describes."""

    def __init__(self, store: ParameterStore, runner: JobRunner) -> None:
        super().__init__(store)
        self.job: Job | None = None
        self.error: InputError | None = None
        self.result: AnalysisResult | None = None
        self.view = AnalysisView()
        self._runner = runner

    @property
    def is_displayed(self) -> bool:
        """Whether a predicted shape is in the scene. That of a loaded scene has no `result`."""
        return bool(self.store.get_node(PREDICTED_SHAPE_ROLE))

    def start_analysis(self, output_directory: Path, overwrite: bool) -> None:
        """Submit the job. Raises InputError if the settings name no batch."""
        settings = self.store.get_settings(AnalysisInputSettings)
        if not Path(settings.results_directory).is_absolute():
            raise InputError(_("Choose the results of a batch."), code="no_results_directory")
        self.clear_analysis()
        options = {
            **settings.to_dict(),
            "output": str(output_directory),
            "overwrite": overwrite,
            "model_path": self.store.get_settings(FitSettings).model_path,
        }
        self.job = self._runner.submit(
            Task("run_analysis_task", options), self._store_result, self._store_error
        )

    def clear_analysis(self) -> None:
        """Stop the job, drop the result and remove its nodes."""
        if self.job:
            self._runner.cancel_job(self.job)
        self.job = self.error = self.result = None
        self.store.remove_nodes(PREDICTED_SHAPE_ROLE, TESTS_ROLE)

    def reset_state(self) -> None:
        """Clear the analysis."""
        self.clear_analysis()

    def update_view(self, **changes: int) -> None:
        """Replace fields of `view`, and show the predicted shape."""
        self.view = self.view._replace(**changes)
        if not (result := self.result):
            return
        shapes, mean = result.predictions[self.view.covariate_index], result.mean
        knots = np.linspace(0, SLIDER_MAXIMUM, len(shapes))
        position = np.array([self.view.position], float)
        vertices = interpolate_rows(position, knots, shapes.reshape(len(shapes), -1)).reshape(-1, 3)
        if term_index := self.view.coloring_index:
            values_mm = result.effects[term_index - 1]
            is_signed = len(list(result.metadata["contrasts"].values())[term_index - 1]) == 1
            scale = make_effect_scale(np.nan_to_num(values_mm), is_signed)
        else:
            values_mm = np.einsum("vi,vi->v", vertices - mean.vertices, mean.normals)
            scale = make_effect_scale(np.einsum("lvi,vi->lv", shapes - mean.vertices, mean.normals))
        name = _("Predicted stomach: {value}").format(value=self.format_position())
        arrays = {"displacement": values_mm.astype(np.float32)}
        surface = mean.with_vertices(vertices)
        node = show_surface(self.store, PREDICTED_SHAPE_ROLE, name, surface, arrays)
        title = _("mm outward") if scale.is_signed else _("mm RMS")
        apply_color_scale(self.store, node, "displacement", scale, title)
        set_node_visibility(node, in_3d_views=True, in_slice_views=False)

    def format_position(self) -> str:
        """Return the covariate and its value at the slider's position, or "" without a result."""
        if not self.result:
            return ""
        covariates = list(self.result.metadata["covariates"].items())
        name, (labels, is_categorical) = covariates[self.view.covariate_index]
        index = self.view.position / SLIDER_MAXIMUM * (len(labels) - 1)
        if not is_categorical:
            return f"{name} = {np.interp(index, range(len(labels)), np.array(labels, float)):.4g}"
        nearest = dict.fromkeys(labels[int(index + offset)] for offset in (0.05, 0.95))
        return f"{name} = {' … '.join(nearest)}"

    def format_table_rows(self) -> list[list[str]]:
        """Return the table of tests, header first. It is empty without a result."""
        if not self.result:
            return []
        return [
            [_("Term"), _("Outcome"), _("Adjusted p"), _("Estimate (95% CI)"), _("Contrast")],
            *(
                [
                    row["term"],
                    format_outcome(row["outcome"]),
                    format_p_value(row["p_adjusted"]),
                    format_estimate(row),
                    row["contrast"],
                ]
                for row in self.result.metadata["rows"]
            ),
        ]

    def _store_result(self, job_directory: Path) -> None:
        self.job, self.view = None, AnalysisView()
        self.result = AnalysisResult.from_job_directory(job_directory)
        self.update_view()
        show_table(self.store, TESTS_ROLE, _("Cohort tests"), self.format_table_rows())
        center_3d_views(self.store.scene, self.result.mean.center)

    def _store_error(self, error: InputError) -> None:
        self.job, self.error = None, error
