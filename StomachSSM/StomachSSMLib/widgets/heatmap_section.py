"""Step 5: the Heatmap section."""

from slicer.i18n import tr as _

from ..logic.display_controller import DisplayController
from ..mrml.settings import DisplaySettings
from ..mrml.shape_display import get_vertex_scalars
from .base_section import BaseSection, set_label_text


class HeatmapSection(BaseSection[DisplayController]):
    """Edits the display settings of the fit."""

    def connect_widgets(self) -> None:
        """Bind the controls to `DisplaySettings`."""
        ui = self.ui
        coloring_labels = {
            "model_to_scan": _("Distance, model to scan"),
            "scan_to_model": _("Distance, scan to model"),
            "repair": _("Repair: completed and left out"),
            "regions": _("Regions"),
            "unusual_sd": _("Where the shape is unusual"),
            "uncertainty": _("Uncertainty of a completed wall"),
            "plain": _("Plain"),
        }
        self.bind_combo_box(ui.coloringComboBox, coloring_labels, DisplaySettings, "coloring")
        self.bind_property(ui.clipSpin, "value", DisplaySettings, "clip_mm")
        self.bind_property(ui.signedCheck, "checked", DisplaySettings, "signed")
        self.bind_property(ui.refinedCheck, "checked", DisplaySettings, "refined")
        self.bind_property(ui.outlineCheck, "checked", DisplaySettings, "outline")

    def refresh_widgets(self) -> None:
        """Enable the controls that apply, and explain a map that is not visible."""
        ui, fit = self.ui, self.controller.fit
        coloring = self.store.get_settings(DisplaySettings).coloring
        is_distance = coloring in ("model_to_scan", "scan_to_model")
        ui.clipSpin.enabled = ui.signedCheck.enabled = is_distance
        ui.refinedCheck.enabled = self.controller.has_refined_surface
        unavailable_messages = {
            "uncertainty": _("Only the fit of a repaired stomach has this map."),
            "unusual_sd": _("Only the fit of a whole, unoperated stomach has this map."),
        }
        message = ""
        if coloring == "repair" and not (fit and fit.completion):
            message = unavailable_messages["uncertainty"]
        elif is_distance and not fit:
            message = _("Distances need a fit.")
        elif coloring in unavailable_messages and (
            not fit or get_vertex_scalars(fit, coloring) is None
        ):
            message = unavailable_messages[coloring]
        elif self.controller.is_fit_occluded:
            message = _('The input hides the fit in 3D. Untick "Show in 3D" in step 1.')
        set_label_text(ui.heatmapStatusLabel, message)
