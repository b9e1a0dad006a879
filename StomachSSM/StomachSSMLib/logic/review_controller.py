"""The review worklist: steps through a batch's flagged cases, and stores the decisions."""

from pathlib import Path

import numpy as np
from slicer.i18n import tr as _

from stomach_ssm.annotation.corrections import write_corrections
from stomach_ssm.annotation.review import CORRECT, Decision
from stomach_ssm.annotation.reviewed_cases import ReviewedCase, read_reviewed_cases
from stomach_ssm.core.errors import InputError

from ..jobs.job_files import RESULT_FILENAME, Task
from ..jobs.job_runner import Job, JobRunner
from ..mrml.parameter_node import ParameterStore
from ..mrml.review_nodes import remove_review_nodes, serialize_review_nodes, show_review_case
from ..mrml.study_settings import ReviewSettings
from ..signals import Signal
from .base_controller import BaseController


class ReviewController(BaseController):
    """`cases` is the worklist, and is empty between sessions. `job` loads the current case."""

    def __init__(self, store: ParameterStore, runner: JobRunner) -> None:
        super().__init__(store)
        self.session_requested: Signal[[]] = Signal()
        self.case_opened: Signal[[]] = Signal()
        self.cases: list[ReviewedCase] = []
        self.case_index = 0
        self.job: Job | None = None
        self.messages: list[str] = []
        self._runner = runner
        self._saved_files: dict[str, bytes] = {}

    @property
    def current_case(self) -> ReviewedCase:
        """The case at `case_index`. A session must be active."""
        return self.cases[self.case_index]

    def start_session(self) -> None:
        """Open the first undecided case. Raises InputError if the batch has no flagged case."""
        directory = Path(self.store.get_settings(ReviewSettings).results_directory)
        if not directory.is_absolute():
            raise InputError(_("Choose the results of a batch."), code="no_results_directory")
        if not (
            cases := [case for case in read_reviewed_cases(directory) if case.is_listed_for_review]
        ):
            raise InputError(_("No case of this batch is flagged."), code="no_flagged_cases")
        self.session_requested.emit()
        self.cases = cases
        self.open_case(next((i for i, case in enumerate(cases) if not case.decision.action), 0))

    def open_case(self, index: int) -> None:
        """Discard the current case's nodes, and begin to load the case at `index`."""
        self._close_case()
        self.case_index, settings = index, self.store.get_settings(ReviewSettings)
        if directory := self.current_case.directory:
            options = {
                "case_directory": str(directory),
                "cases_path": settings.cases_path,
                "label": settings.label,
            }
            task = Task("run_review_case_task", options)
            self.job = self._runner.submit(task, self._show_case, self._show_error)

    def find_unsaved_corrections(self) -> dict[str, bytes]:
        """Return the files of what was edited in the scene. Raises InputError if it is invalid."""
        files = serialize_review_nodes(self.store) if self._saved_files else {}
        return {name: data for name, data in files.items() if data != self._saved_files.get(name)}

    def store_decision(self, action: str, reason: str) -> None:
        """Store the decision on the current case; "correct" also saves the edits in the scene.

        Raises InputError if the decision is invalid for the case or cannot be written.
        """
        case = self.current_case
        self.cases[self.case_index] = case.store_decision(
            Decision.from_text(case.name, action, reason)
        )
        if action == CORRECT and case.directory:
            write_corrections(files := self.find_unsaved_corrections(), case.directory)
            self._saved_files |= files
        self.changed.emit()

    def reset_state(self) -> None:
        """End the session."""
        if self.cases:
            self._close_case()
            self.cases = []
            self.changed.emit()

    def _close_case(self) -> None:
        if self.job:
            self._runner.discard_job(self.job)
        self.job, self.messages, self._saved_files = None, [], {}
        remove_review_nodes(self.store)

    def _show_case(self, job_directory: Path) -> None:
        self.job = None
        with np.load(job_directory / RESULT_FILENAME) as arrays:
            self.messages = show_review_case(self.store, self.current_case.name, arrays)
        self._saved_files = serialize_review_nodes(self.store)
        self.case_opened.emit()

    def _show_error(self, error: InputError) -> None:
        self.job, self.messages = None, [str(error)]
