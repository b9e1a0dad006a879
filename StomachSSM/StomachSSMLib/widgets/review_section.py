"""The "Review a batch" section."""

from functools import partial

import slicer
from slicer.i18n import tr as _

from stomach_ssm.annotation.review import ACCEPT, CORRECT, EXCLUDE
from stomach_ssm.core.errors import InputError

from ..logic.review_controller import ReviewController
from ..mrml.study_settings import ReviewSettings
from .base_section import BaseSection, populate_combo_box, set_label_text


class ReviewSection(BaseSection[ReviewController]):
    """Steps through the flagged cases, and passes each decision to the controller."""

    _displayed_case: object = None

    def connect_widgets(self) -> None:
        """Bind the inputs to `ReviewSettings` and connect the buttons."""
        ui = self.ui
        self.bind_property(ui.reviewResults, "currentPath", ReviewSettings, "results_directory")
        self.bind_property(ui.reviewCases, "currentPath", ReviewSettings, "cases_path")
        self.bind_property(ui.reviewLabel, "value", ReviewSettings, "label")
        self.connect_signal(ui.reviewButton, "clicked()", self._toggle_session)
        self.connect_signal(ui.reviewCase, "activated(int)", self._open_case)
        for button, offset in ((ui.reviewPreviousButton, -1), (ui.reviewNextButton, 1)):
            self.connect_signal(button, "clicked()", partial(self._open_adjacent_case, offset))
        for button, action in (
            (ui.reviewAcceptButton, ACCEPT),
            (ui.reviewExcludeButton, EXCLUDE),
            (ui.reviewCorrectButton, CORRECT),
        ):
            self.connect_signal(button, "clicked()", partial(self._store_decision, action))

    def refresh_widgets(self) -> None:
        """Show the session's options, or its current case."""
        ui, controller, cases = self.ui, self.controller, self.controller.cases
        ui.reviewOptions.enabled, ui.reviewControls.visible = not cases, bool(cases)
        ui.reviewButton.text = _("Finish") if cases else _("Start or resume")
        if not cases:
            set_label_text(ui.reviewStatusLabel, "")
            return
        case = controller.current_case
        names = [
            f"{entry.name}: {entry.decision.action or entry.row['verdict']}" for entry in cases
        ]
        populate_combo_box(ui.reviewCase, names, controller.case_index)
        ui.reviewPreviousButton.enabled = controller.case_index > 0
        ui.reviewNextButton.enabled = controller.case_index + 1 < len(cases)
        # A case is decided only once it can be seen.
        is_open = bool(case.directory) and not controller.job
        ui.reviewExcludeButton.enabled = ui.reviewCorrectButton.enabled = is_open
        ui.reviewAcceptButton.enabled = is_open and case.row["verdict"] != "failed"
        if case is not self._displayed_case:
            self._displayed_case, ui.reviewReason.text = case, case.decision.reason
        lines = [
            _("{decided_count} of {case_count} cases decided.").format(
                decided_count=sum(bool(entry.decision.action) for entry in cases),
                case_count=len(cases),
            ),
            _("Opening the case…") if controller.job else "",
            _("An earlier decision has lapsed.") if case.has_lapsed_decision else "",
            case.row.get("messages", ""),
            *controller.messages,
        ]
        if any(entry.decision.action == CORRECT for entry in cases):
            lines.append(_("Run the batch again to fit the corrected cases."))
        set_label_text(ui.reviewStatusLabel, "\n".join(filter(None, lines)))

    def _toggle_session(self) -> None:
        if not self.controller.cases:
            self.controller.start_session()
        elif self._confirm_discarding_edits():
            self.controller.reset_state()

    def _open_case(self, index: int) -> None:
        if self._confirm_discarding_edits():
            self.controller.open_case(index)

    def _open_adjacent_case(self, offset: int) -> None:
        if 0 <= (index := self.controller.case_index + offset) < len(self.controller.cases):
            self._open_case(index)

    def _store_decision(self, action: str) -> None:
        controller = self.controller
        if action == CORRECT or self._confirm_discarding_edits():
            controller.store_decision(action, self.ui.reviewReason.text)
            if controller.case_index + 1 < len(controller.cases):
                controller.open_case(controller.case_index + 1)

    def _confirm_discarding_edits(self) -> bool:
        try:
            if not self.controller.find_unsaved_corrections():
                return True
        except InputError:
            pass  # An erased segment is an edit too.
        question = _("Only Correct saves your edits of this case. Discard them?")
        return slicer.util.confirmOkCancelDisplay(question)
