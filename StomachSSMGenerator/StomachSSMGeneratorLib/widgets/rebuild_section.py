"""The Rebuild section."""

from __future__ import annotations

from functools import partial

import slicer
from slicer.i18n import tr as _

from StomachSSMLib.widgets.base_section import BaseSection, set_label_text
from StomachSSMLib.widgets.fit_section import get_solver_labels
from StomachSSMLib.widgets.preferences import (
    MODEL_PATH_KEY,
    SOLVER_PYTHON_KEY,
    read_preference,
    write_preference,
)

from ..logic.rebuild_controller import RebuildController
from ..mrml.plots import show_plot_layout
from ..mrml.settings import DatasetSettings, RebuildResult, RebuildSettings
from .progress_bar import update_progress_bar


class RebuildSection(BaseSection[RebuildController]):
    """Builds a model and activates it in the StomachSSM module."""

    def connect_widgets(self) -> None:
        """Bind the controls to `RebuildSettings` and connect the buttons."""
        ui, controller = self.ui, self.controller
        base_labels = {
            "fresh": _("Synthetic shapes, made on the way"),
            "data_set": _("A synthetic data set"),
            "bundled": _("The bundled model"),
            "nothing": _("The real scans alone"),
        }
        self.bind_combo_box(ui.baseComboBox, base_labels, RebuildSettings, "base")
        self.connect_signal(ui.baseComboBox, "activated(int)", self._prefill_dataset_directory)
        self.bind_combo_box(ui.rebuildSolver, get_solver_labels(), RebuildSettings, "solver")
        for widget, property_name, field in (
            (ui.syntheticCountSpin, "value", "synthetic_shape_count"),
            (ui.syntheticDirectoryEdit, "currentPath", "dataset_directory"),
            (ui.scansDirectoryEdit, "currentPath", "scans_directory"),
            (ui.stomachLabel, "value", "stomach_label"),
            (ui.oesophagusLabel, "value", "oesophagus_label"),
            (ui.duodenumLabel, "value", "duodenum_label"),
            (ui.raterName, "text", "rater"),
            (ui.realWeight, "value", "real_weight"),
            (ui.testDirectoryEdit, "currentPath", "test_scans_directory"),
            (ui.modelOutput, "currentPath", "output_path"),
        ):
            self.bind_property(widget, property_name, RebuildSettings, field)
        self.connect_signal(ui.rebuildButton, "clicked()", self._start_rebuild)
        self.connect_signal(ui.cancelRebuildButton, "clicked()", controller.cancel_job)
        self.connect_signal(ui.plotsButton, "clicked()", partial(show_plot_layout, self.store))
        self.connect_signal(
            ui.useModelButton,
            "clicked()",
            lambda: write_preference(MODEL_PATH_KEY, controller.activate_model()),
        )

    def refresh_widgets(self) -> None:
        """Show the controls that apply, the progress and the last build's summary."""
        ui, controller = self.ui, self.controller
        settings, result = (
            self.store.get_settings(RebuildSettings),
            self.store.get_settings(RebuildResult),
        )
        progress = controller.progress
        ui.syntheticCountSpin.visible = ui.syntheticCountSpinLabel.visible = (
            settings.base == "fresh"
        )
        ui.syntheticDirectoryEdit.visible = ui.syntheticDirectoryEditLabel.visible = (
            settings.base == "data_set"
        )
        ui.realWeight.enabled = controller.has_real_and_synthetic_data
        update_progress_bar(ui.rebuildProgress, progress)
        ui.rebuildOptions.enabled, ui.cancelRebuildButton.enabled = not progress, bool(progress)
        ui.rebuildButton.enabled = not (progress or controller.get_unmet_precondition())
        ui.plotsButton.enabled = bool(result.model_path)
        ui.useModelButton.enabled = bool(result.model_path) and not (
            progress or controller.is_model_active
        )
        active_message = (
            _("Stomach SSM now uses {path}.").format(path=result.model_path)
            if controller.is_model_active
            else ""
        )
        set_label_text(
            ui.rebuildStatus,
            controller.get_unmet_precondition()
            or self.panel.format_error(controller.error)
            or active_message,
        )
        set_label_text(ui.rebuildSummaryLabel, "" if progress else "\n".join(result.summary_lines))

    def _prefill_dataset_directory(self, _index: int) -> None:
        if not self.store.get_settings(RebuildSettings).dataset_directory:
            self.store.update_settings(
                RebuildSettings,
                dataset_directory=self.store.get_settings(DatasetSettings).output_directory,
            )

    def _start_rebuild(self) -> None:
        controller, path = self.controller, self.store.get_settings(RebuildSettings).output_path
        overwrite = controller.has_existing_output()
        question = _("Replace the model that is already in {path}?").format(path=path)
        if not overwrite or slicer.util.confirmOkCancelDisplay(question):
            controller.start_rebuild(overwrite, read_preference(SOLVER_PYTHON_KEY))
