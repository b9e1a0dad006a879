"""The Data set section."""

from __future__ import annotations

import slicer
from slicer.i18n import tr as _

from stomach_ssm.synthesis.settings import DATASET_FORMATS
from StomachSSMLib.widgets.base_section import BaseSection, set_label_text

from ..logic.dataset_controller import DatasetController
from ..mrml.settings import DatasetSettings, PreviewSettings
from .formatting import format_dimensions
from .progress_bar import update_progress_bar


class DatasetSection(BaseSection[DatasetController]):
    """Generates a data set and browses its shapes."""

    def connect_widgets(self) -> None:
        """Bind the controls to `DatasetSettings` and connect the buttons."""
        ui = self.ui
        self.bind_property(ui.countSpin, "value", DatasetSettings, "shape_count")
        self.bind_property(ui.datasetSeed, "value", DatasetSettings, "seed")
        self.bind_property(ui.withTractCheck, "checked", DatasetSettings, "tract")
        self.bind_property(
            ui.datasetDirectoryEdit, "currentPath", DatasetSettings, "output_directory"
        )
        format_labels = {
            name: _("npz (one array file)") if name == "npz" else name for name in DATASET_FORMATS
        }
        self.bind_combo_box(ui.formatComboBox, format_labels, DatasetSettings, "file_format")
        self.connect_signal(ui.generateButton, "clicked()", self._start_generation)
        self.connect_signal(ui.cancelGenerateButton, "clicked()", self.controller.cancel_generation)
        self.connect_signal(ui.browseSpin, "valueChanged(int)", self._browse_shape)

    def refresh_widgets(self) -> None:
        """Show the progress, the summary and the browsed shape."""
        ui, controller, row = self.ui, self.controller, self.controller.browsed_row
        progress, finished_count = controller.progress, len(controller.rows)
        update_progress_bar(ui.generateProgress, progress)
        ui.datasetOptions.enabled, ui.cancelGenerateButton.enabled = not progress, bool(progress)
        ui.generateButton.enabled = not (progress or controller.get_unmet_precondition())
        is_partial = 0 < finished_count < self.store.get_settings(DatasetSettings).shape_count
        ui.generateButton.text = _("Resume") if is_partial else _("Generate")
        set_label_text(
            ui.datasetStatus,
            controller.get_unmet_precondition()
            or self.panel.format_error(controller.error)
            or "\n".join(controller.summary_lines),
        )
        ui.browseSpin.enabled, ui.browseSpin.maximum = bool(finished_count), finished_count - 1
        ui.browseSpin.value = self.store.get_settings(PreviewSettings).browsed_index if row else -1
        description = ""
        if row:
            dimensions = format_dimensions(
                row["greater_curvature_cm"], row["lesser_curvature_cm"], row["volume_ml"]
            )
            description = f"{dimensions} {row.get('main_type', '')}"
        set_label_text(
            ui.browseStatus, self.panel.format_error(controller.browse_error) or description
        )

    def _start_generation(self) -> None:
        controller = self.controller
        overwrite = controller.has_conflicting_dataset()
        question = _("{directory} holds a data set with other settings. Delete it and start again?")
        if not overwrite or slicer.util.confirmOkCancelDisplay(
            question.format(directory=controller.output_directory)
        ):
            controller.start_generation(overwrite=overwrite)

    def _browse_shape(self, index: int) -> None:
        self.store.update_settings(
            PreviewSettings, preview=True, browsed_index=None if index < 0 else index
        )
