"""Step 1: the "Segment it from the CT" section."""

from functools import partial

import slicer
from slicer.i18n import tr as _

from ..logic.segmentation_controller import SegmentationController
from ..logic.total_segmentator import check_extension_installed
from ..mrml.parameter_node import CT_ROLE, STOMACH_ROLE
from .base_section import BaseSection, set_label_text
from .installer import ensure_packages_installed


class SegmentationSection(BaseSection[SegmentationController]):
    """Starts a segmentation and selects the kind of correction point."""

    _expanded_for_ct: object = None

    def connect_widgets(self) -> None:
        """Connect the segmentation and correction buttons."""
        ui, controller = self.ui, self.controller
        self.connect_signal(ui.segmentAndFitButton, "clicked()", self._segment_and_fit)
        self.connect_signal(ui.fromLandmarksButton, "clicked()", controller.start_segmentation)
        self.connect_signal(
            ui.seedsButton, "clicked()", partial(controller.start_segmentation, as_seeds=True)
        )
        self.connect_signal(ui.totalSegmentatorButton, "clicked()", self._run_total_segmentator)
        self._correction_buttons = {
            "wall": ui.wallButton,
            "inside": ui.insideButton,
            "outside": ui.outsideButton,
        }
        for kind, button in self._correction_buttons.items():
            self.connect_signal(button, "toggled(bool)", partial(self._toggle_correction, kind))
        self.connect_signal(
            ui.clearCorrectionsButton, "clicked()", controller.corrections.clear_points
        )

    def refresh_widgets(self) -> None:
        """Enable the buttons that apply, and show the status of the last job."""
        ui, controller, ct = self.ui, self.controller, self.store.get_node(CT_ROLE)
        # Expanded once for each CT that has no stomach yet.
        if ct and not self.store.get_node(STOMACH_ROLE) and self._expanded_for_ct is not ct:
            self._expanded_for_ct, ui.segmentSection.collapsed = ct, False
        precondition = controller.get_unmet_precondition()
        is_ready = not (precondition or controller.is_running)
        ui.fromLandmarksButton.enabled = ui.seedsButton.enabled = is_ready
        can_start = bool(ct) and not controller.is_running
        ui.segmentAndFitButton.enabled = ui.totalSegmentatorButton.enabled = can_start
        ui.correctionButtons.enabled = controller.is_correctable
        for kind, button in self._correction_buttons.items():
            button.checked = controller.corrections.active_kind == kind
        if controller.is_running:
            status = _("Segmenting…")
        else:
            status = self.panel.format_error(controller.error) or "\n".join(controller.messages)
        set_label_text(ui.segmentStatusLabel, status or ("" if ct else precondition))

    def _toggle_correction(self, kind: str, is_checked: bool) -> None:
        self.controller.set_correction_kind(kind if is_checked else None)

    def _segment_and_fit(self) -> None:
        if ensure_packages_installed("segmentation"):
            self.controller.start_segmentation_and_fit()

    def _run_total_segmentator(self) -> None:
        check_extension_installed()
        question = _(
            "TotalSegmentator downloads several GB on its first run, and each run takes some "
            "minutes. Its usage reporting will be switched off. Continue?"
        )
        if slicer.util.confirmOkCancelDisplay(question):
            with slicer.util.WaitCursor():
                self.controller.run_total_segmentator()
