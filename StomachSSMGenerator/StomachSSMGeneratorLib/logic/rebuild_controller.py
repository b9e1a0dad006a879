"""Builds a new model in the worker process, and activates it in the StomachSSM module."""

import os
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from stomach_ssm.core.errors import InputError
from stomach_ssm.io.atomic import check_output_paths
from stomach_ssm.io.model_file import is_bundled_path, load_model_or_default
from StomachSSMLib.jobs.job_files import Task
from StomachSSMLib.jobs.job_runner import JobRunner
from StomachSSMLib.mrml.parameter_node import ParameterStore
from StomachSSMLib.mrml.settings import FitSettings

from ..mrml.plots import update_plot_nodes
from ..mrml.settings import RebuildResult, RebuildSettings
from .job_controller import JobController


class RebuildController(JobController):
    """`has_new_plots` is set by a finished build, and cleared by the panel that shows them."""

    def __init__(self, store: ParameterStore, runner: JobRunner) -> None:
        super().__init__(store, runner)
        self.has_new_plots = False
        self._main_module_store = ParameterStore(store.scene)

    @property
    def has_real_and_synthetic_data(self) -> bool:
        """Whether the build uses both kinds of data, so that `real_weight` applies."""
        settings = self.store.get_settings(RebuildSettings)
        return bool(settings.scans_directory) and settings.base in ("fresh", "data_set")

    @property
    def is_model_active(self) -> bool:
        """Whether the StomachSSM module fits with the last model that was built."""
        path = self.store.get_settings(RebuildResult).model_path
        return bool(path) and self._main_module_store.get_settings(FitSettings).model_path == path

    def get_unmet_precondition(self) -> str:
        """Return which path in the settings is missing or invalid, or ""."""
        settings = self.store.get_settings(RebuildSettings)
        output_path = Path(settings.output_path)
        if settings.base == "data_set" and not settings.dataset_directory:
            return _("Choose the data set's directory.")
        if settings.base in ("nothing", "bundled") and not settings.scans_directory:
            return _("Choose a directory of real scans.")
        if not output_path.is_absolute() or output_path.suffix.lower() != ".npz":
            return _("Choose a file for the new model, ending in .npz.")
        if is_bundled_path(output_path):
            return _("The bundled model is never replaced. Choose a file in another directory.")
        return ""

    def has_existing_output(self) -> bool:
        """Return whether the model's output path exists."""
        return os.access(self.store.get_settings(RebuildSettings).output_path, os.F_OK)

    def start_rebuild(self, overwrite: bool = False, python: str = "") -> None:
        """Start the job. `python` is the interpreter that runs PyTorch3D.

        Raises InputError if a path is invalid, or if the output exists without `overwrite`.
        """
        if message := self.get_unmet_precondition():
            raise InputError(message, code="invalid_rebuild_path")
        settings = self.store.get_settings(RebuildSettings)
        output_path = Path(settings.output_path)
        check_output_paths(output_path.parent, [output_path.name], overwrite)
        synthetic_sources = {
            "fresh": settings.synthetic_shape_count,
            "data_set": settings.dataset_directory,
            "nothing": 0,
        }
        options = {
            "output_path": settings.output_path,
            "overwrite": overwrite,
            "scans_directory": settings.scans_directory,
            "synthetic_source": synthetic_sources.get(settings.base),
            "real_weight": settings.real_weight if self.has_real_and_synthetic_data else None,
            "extend": settings.base == "bundled",
            "labels": {
                "stomach": settings.stomach_label or None,
                "oesophagus": settings.oesophagus_label or None,
                "duodenum": settings.duodenum_label or None,
            },
            "rater_name": settings.rater,
            "test_scans_directory": settings.test_scans_directory,
            "solver": settings.solver,
            "python": python,
        }
        self.submit_task(Task("run_rebuild_task", options))

    def handle_result(self, result: dict[str, Any]) -> None:
        """Store the build's summary in the scene and plot its curves."""
        self.store.update_settings(
            RebuildResult,
            model_path=result["model_path"],
            summary_lines=result["summary_lines"],
            curves=result["curves"],
        )
        update_plot_nodes(self.store, result["curves"])
        self.has_new_plots = True
        # The file that was replaced may have had more modes.
        if self.is_model_active:
            self.activate_model()

    def activate_model(self) -> str:
        """Select the last model in the StomachSSM module, and return its path.

        Raises InputError if the model cannot be read.
        """
        path = self.store.get_settings(RebuildResult).model_path
        component_count = min(
            self._main_module_store.get_settings(FitSettings).component_count,
            load_model_or_default(path).component_count,
        )
        self._main_module_store.update_settings(
            FitSettings, model_path=path, component_count=component_count
        )
        return path
