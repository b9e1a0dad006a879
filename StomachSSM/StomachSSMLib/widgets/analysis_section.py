"""The "Analyze a cohort" section."""

from pathlib import Path

from slicer.i18n import tr as _

from stomach_ssm.core.errors import InputError
from stomach_ssm.statistics.settings import ANALYSIS_FILENAMES

from ..logic.analysis_controller import AnalysisController
from ..mrml.study_settings import AnalysisInputSettings
from .base_section import (
    BaseSection,
    export_to_directory,
    populate_combo_box,
    populate_table,
    set_label_text,
)
from .installer import ensure_packages_installed


class AnalysisSection(BaseSection[AnalysisController]):
    """Runs an analysis, lists its tests and moves the shape along a covariate."""

    _displayed_result: object = ()

    def connect_widgets(self) -> None:
        """Bind the inputs to `AnalysisInputSettings`, and the view's controls to the controller."""
        ui, controller = self.ui, self.controller
        for widget, property_name, field in (
            (ui.analysisResults, "currentPath", "results_directory"),
            (ui.analysisFormula, "text", "formula"),
            (ui.analysisSubject, "text", "subject_column"),
            (ui.analysisRemoveSize, "checked", "remove_size"),
            (ui.analysisOutput, "currentPath", "output_directory"),
        ):
            self.bind_property(widget, property_name, AnalysisInputSettings, field)
        self.connect_signal(ui.analyzeButton, "clicked()", self._start_analysis)
        self.connect_signal(ui.clearAnalysisButton, "clicked()", controller.clear_analysis)
        for widget, signal, field in (
            (ui.analysisCovariate, "activated(int)", "covariate_index"),
            (ui.analysisSlider, "valueChanged(int)", "position"),
            (ui.analysisColoring, "activated(int)", "coloring_index"),
        ):
            self.connect_signal(
                widget, signal, lambda value, field=field: controller.update_view(**{field: value})
            )

    def refresh_widgets(self) -> None:
        """Show the job's progress or error, or the result."""
        ui, controller, result = self.ui, self.controller, self.controller.result
        ui.analyzeButton.enabled = not controller.job
        ui.clearAnalysisButton.text = _("Cancel") if controller.job else _("Clear")
        ui.clearAnalysisButton.enabled = bool(controller.job) or controller.is_displayed
        ui.analysisViewControls.visible = result is not None
        if result is not self._displayed_result:
            self._displayed_result = result
            populate_table(ui.analysisTable, controller.format_table_rows())
        status = self.panel.format_error(controller.error)
        if job := controller.job:
            status = f"{job.progress.title if job.progress else _('Starting')}…"
        elif result:
            view, metadata = controller.view, result.metadata
            populate_combo_box(
                ui.analysisCovariate, [*metadata["covariates"]], view.covariate_index
            )
            colorings = [_("Offset from the mean")] + [
                _("{term}, where significant").format(term=term) for term in metadata["contrasts"]
            ]
            populate_combo_box(ui.analysisColoring, colorings, view.coloring_index)
            ui.analysisSlider.value = view.position
            ui.analysisValue.text = controller.format_position()
            lines = [_("The report is saved as analysis.html."), *metadata["messages"]]
            status = "\n".join(f"• {line}" for line in lines)
        set_label_text(ui.analysisStatusLabel, status)

    def _start_analysis(self) -> None:
        if not Path(self.ui.analysisOutput.currentPath).is_absolute():
            raise InputError(_("Choose a directory to save in."), code="no_output_directory")
        if ensure_packages_installed("statistics"):
            export_to_directory(
                self.ui.analysisOutput, ANALYSIS_FILENAMES, self.controller.start_analysis
            )
