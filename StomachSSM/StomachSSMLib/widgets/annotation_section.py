"""The "Annotate a cohort" section."""

from functools import partial
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from stomach_ssm.annotation.raters import ANNOTATIONS_DIRECTORY_NAME, Rater
from stomach_ssm.core.errors import InputError

from ..logic.agreement_table import update_agreement_table
from ..logic.annotation_controller import AnnotationController
from ..logic.case_annotator import AnnotationSession, CaseAnnotator
from .base_section import BaseSection, populate_combo_box, populate_table, set_label_text


class AnnotationSection(BaseSection[AnnotationController]):
    """Starts a session, steps through its cases and shows the agreement between raters."""

    _displayed_case: object = None

    def connect_widgets(self) -> None:
        """Connect the buttons and the shortcut that confirms a case."""
        ui = self.ui
        self.connect_signal(ui.annotateButton, "clicked()", self._toggle_session)
        self.connect_signal(
            ui.caseComboBox, "activated(int)", lambda index: self._get_annotator().open_case(index)
        )
        self.connect_signal(ui.previousButton, "clicked()", partial(self._open_adjacent_case, -1))
        self.connect_signal(ui.nextButton, "clicked()", partial(self._open_adjacent_case, 1))
        self.connect_signal(ui.confirmButton, "clicked()", self._confirm_case)
        self.connect_signal(ui.rejectButton, "clicked()", self._reject_case)
        self.connect_signal(ui.rejectReason, "returnPressed()", self._reject_case)
        self.connect_signal(ui.agreementButton, "clicked()", self._show_agreement)
        # A button's own shortcut auto-repeats, and would confirm cases that were never seen.
        self._confirm_shortcut = qt.QShortcut(qt.QKeySequence("Alt+Return"), ui.confirmButton)
        self._confirm_shortcut.autoRepeat = False
        self.connect_signal(self._confirm_shortcut, "activated()", self._confirm_case)
        ui.agreementTable.visible = False

    def refresh_widgets(self) -> None:
        """Show the session's options, or its current case."""
        ui, annotator = self.ui, self.controller.annotator
        ui.sessionOptions.enabled, ui.caseControls.visible = not annotator, bool(annotator)
        ui.annotateButton.text = _("Finish") if annotator else _("Start or resume")
        if not annotator:
            set_label_text(
                ui.annotationStatusLabel, _("Choose a directory of cases, and give your name.")
            )
            return
        names = [
            f"✓ {case.name}" if case.name in annotator.completed_case_names else case.name
            for case in annotator.cases
        ]
        populate_combo_box(ui.caseComboBox, names, annotator.case_index)
        ui.previousButton.enabled = annotator.case_index > 0
        ui.nextButton.enabled = annotator.case_index + 1 < len(names)
        ui.confirmButton.enabled = annotator.is_case_open
        if self._displayed_case != (annotator, annotator.case_index):
            self._displayed_case = annotator, annotator.case_index
            ui.rejectReason.text = annotator.annotation.rejection_reason
        set_label_text(ui.annotationStatusLabel, self._format_status(annotator))

    def _format_status(self, annotator: CaseAnnotator) -> str:
        lines = [
            _("{completed_count} of {case_count} cases done.").format(
                completed_count=len(annotator.completed_case_names), case_count=len(annotator.cases)
            )
        ]
        if cause := self.panel.format_error(annotator.save_error):
            lines.append(_("NOT SAVED: {cause}").format(cause=cause))
        if reason := annotator.annotation.rejection_reason:
            lines.append(_("Rejected: {reason}").format(reason=reason))
        if annotator.is_loading:
            lines.append(_("Opening the case…"))
        else:
            lines.append(_("Drag the points, or place them in step 2."))
        if annotator.load_error:
            lines.append(self.panel.format_error(annotator.load_error))
        return "\n".join(lines + annotator.warning_messages)

    def _get_annotator(self) -> CaseAnnotator:
        if not self.controller.annotator:
            raise InputError(_("Start annotating first."), code="no_annotation_session")
        return self.controller.annotator

    def _get_cases_directory(self) -> Path:
        if not (directory := Path(self.ui.casesDirectoryEdit.currentPath)).is_absolute():
            raise InputError(_("Choose the directory of cases."), code="no_cases_directory")
        return directory

    def _get_annotations_directory(self) -> Path:
        path = self.ui.annotationsDirectoryEdit.currentPath or ANNOTATIONS_DIRECTORY_NAME
        return self._get_cases_directory() / path

    def _toggle_session(self) -> None:
        if annotator := self.controller.annotator:
            self._finish_session(annotator)
        else:
            self._start_session()

    def _start_session(self) -> None:
        ui = self.ui
        rater = Rater.from_name(ui.raterName.text, self._get_annotations_directory())
        self.controller.start_session(
            AnnotationSession(
                self._get_cases_directory(),
                rater,
                ui.blindCheck.checked,
                ui.labelSpin.value or None,
            )
        )
        # Make room for the sections that annotation uses.
        for section in (
            ui.stomachSection,
            ui.fitSection,
            ui.exploreSection,
            ui.heatmapSection,
            ui.exportSection,
        ):
            section.collapsed = True

    def _finish_session(self, annotator: CaseAnnotator) -> None:
        annotator.save_changes()
        cause = self.panel.format_error(annotator.save_error)
        question = _("The last change is not saved: {cause}\n\nFinish, and lose it?")
        if not cause or slicer.util.confirmOkCancelDisplay(question.format(cause=cause)):
            self.controller.stop_session()

    def _open_adjacent_case(self, offset: int) -> None:
        annotator = self._get_annotator()
        if 0 <= (index := annotator.case_index + offset) < len(annotator.cases):
            annotator.open_case(index)

    def _confirm_case(self) -> None:
        self._get_annotator().confirm_case()
        self._open_adjacent_case(1)

    def _reject_case(self) -> None:
        self._get_annotator().reject_case(self.ui.rejectReason.text)
        self._open_adjacent_case(1)

    def _show_agreement(self) -> None:
        rows = update_agreement_table(self.store, self._get_annotations_directory())
        populate_table(self.ui.agreementTable, rows)
