"""Step 3: the Fit section."""

from __future__ import annotations

from slicer.i18n import tr as _

from stomach_ssm.fitting.result import Fit
from stomach_ssm.registration.settings import SOLVER_NAMES
from stomach_ssm.reporting.formatting import format_volume

from ..logic.fit_controller import FIT_STEPS, FitController
from ..mrml.settings import FitSettings
from .base_section import BaseSection, set_label_text
from .preferences import MODEL_PATH_KEY, SOLVER_PYTHON_KEY, read_preference, write_preference

_VERDICT_STYLE = "color: black; padding: 6px; font-weight: bold; background: {}"
_VERDICT_COLORS = {"good": "#bfe8c8", "check": "#ffe19a", "failed": "#f7b6b0"}


def get_solver_labels() -> dict[str, str]:
    """Return the display name of each solver."""
    return dict(zip(SOLVER_NAMES, (_("Gauss-Newton"), "PyTorch3D"), strict=True))


class FitSection(BaseSection[FitController]):
    """Edits the fit settings, starts the fit and shows its verdict."""

    def connect_widgets(self) -> None:
        """Bind the controls to `FitSettings` and to the preferences, and connect the buttons."""
        ui = self.ui
        self.connect_signal(
            ui.modesSpin,
            "valueChanged(int)",
            lambda count: self.store.update_settings(FitSettings, component_count=count),
        )
        self.bind_property(ui.refineCheck, "checked", FitSettings, "refine")
        self.bind_property(ui.operatedCheck, "checked", FitSettings, "operated")
        self.bind_property(ui.enforceLandmarksCheck, "checked", FitSettings, "enforce_landmarks")
        self.bind_property(ui.modelFile, "currentPath", FitSettings, "model_path")
        self.connect_signal(
            ui.modelFile, "currentPathChanged(QString)", self._clear_model_preference
        )
        self.bind_combo_box(ui.solverComboBox, get_solver_labels(), FitSettings, "solver")
        ui.solverPython.currentPath = read_preference(SOLVER_PYTHON_KEY)
        self.connect_signal(ui.solverPython, "currentPathChanged(QString)", self._set_solver_python)
        self.controller.solver_python = ui.solverPython.currentPath
        self.connect_signal(ui.fitButton, "clicked()", self.controller.start_fit)
        self.connect_signal(ui.cancelButton, "clicked()", self.controller.cancel_fit)
        self.connect_signal(
            ui.repairedSegmentButton, "clicked()", self.controller.repaired_segment_requested.emit
        )
        ui.fitProgress.maximum = len(FIT_STEPS)

    def refresh_widgets(self) -> None:
        """Show the settings, the progress and the result."""
        ui, controller, settings = self.ui, self.controller, self.store.get_settings(FitSettings)
        model, model_error = controller.load_selected_model()
        ui.modesSpin.maximum = max(model.component_count, settings.component_count)
        ui.modesSpin.value = settings.component_count
        ui.solverPython.visible = ui.solverPythonLabel.visible = settings.solver == "pytorch3d"

        precondition = controller.get_unmet_precondition() or self.panel.format_error(model_error)
        step = controller.current_step
        if controller.is_blind:
            precondition = _("A fit would reveal the landmarks, so blind annotation allows none.")
        set_label_text(ui.fitStatusLabel, precondition or self.panel.format_error(controller.error))
        ui.fitButton.enabled = not precondition and step is None
        ui.cancelButton.enabled = ui.fitProgress.visible = step is not None
        if step is not None:
            step_labels = (
                _("Starting"),
                _("Making the surface"),
                _("Finding the pose"),
                _("Fitting the shape"),
                _("Refining"),
                _("Checking"),
            )
            ui.fitProgress.value = FIT_STEPS.index(step)
            ui.fitProgress.format = step_labels[FIT_STEPS.index(step)]
        self._show_result(controller.result, controller.is_out_of_date)

    def load_model_preference(self) -> None:
        """Make the model that the generator module activated the default for new scenes."""
        self.store.defaults[FitSettings] = {"model_path": read_preference(MODEL_PATH_KEY)}

    def _clear_model_preference(self, path: str) -> None:
        if not path:
            write_preference(MODEL_PATH_KEY, "")
            self.load_model_preference()

    def _set_solver_python(self, path: str) -> None:
        self.controller.solver_python = path
        write_preference(SOLVER_PYTHON_KEY, path)

    def _show_result(self, fit: Fit | None, is_out_of_date: bool) -> None:
        ui = self.ui
        ui.verdictLabel.visible = ui.findingsLabel.visible = fit is not None
        ui.repairedSegmentButton.visible = bool(fit and fit.completion) and not is_out_of_date
        if not fit:
            return
        verdict_texts = {
            "good": _("Good: no check raised a doubt."),
            "check": _("Check: read the findings before using this fit."),
            "failed": _("Failed: do not use this fit."),
        }
        out_of_date_text = _("Out of date: an input has changed. Fit again.")
        ui.verdictLabel.text = out_of_date_text if is_out_of_date else verdict_texts[fit.verdict]
        ui.verdictLabel.styleSheet = _VERDICT_STYLE.format(
            "#d5d5d5" if is_out_of_date else _VERDICT_COLORS[fit.verdict]
        )
        lines = [f"• {finding.message}" for finding in fit.findings]
        lines.append(
            _("Mean distance, {count} modes: {mm:.2f} mm").format(
                count=len(fit.beta), mm=fit.distances.symmetric_mean_mm
            )
        )
        if fit.refined_distances:
            lines.append(
                _("Mean distance, refined: {mm:.2f} mm").format(
                    mm=fit.refined_distances.symmetric_mean_mm
                )
            )
        if fit.measurements:
            lines.append(_("Volume: {volume}").format(volume=format_volume(fit.measurements)))
        if radii_mm := fit.uncertainty.landmark_radii_mm:
            radii = ", ".join(
                f"{label} {radius_mm:.0f} mm" for label, radius_mm in radii_mm.items()
            )
            lines.append(_("90% radii of the proposed landmarks: {radii}").format(radii=radii))
        ui.findingsLabel.text = "\n".join(lines)
        ui.findingsLabel.enabled = not is_out_of_date
