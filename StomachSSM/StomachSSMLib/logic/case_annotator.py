"""One annotation session: shows a case, saves every change, and prefetches the next case."""

import json
import logging
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from slicer.i18n import tr as _

from stomach_ssm.annotation.raters import Rater
from stomach_ssm.annotation.record import Annotation
from stomach_ssm.core.errors import InputError
from stomach_ssm.geometry.surface import Surface
from stomach_ssm.io.case_discovery import CaseFiles, list_segmented_cases
from stomach_ssm.io.markups import ORIGIN_PROPOSED

from ..jobs.job_files import RESULT_FILENAME, Task
from ..jobs.job_runner import Job, JobRunner
from ..mrml.landmark_points import LandmarkPoints, initialize_landmark_node
from ..mrml.nodes import add_ct_volume, show_surface
from ..mrml.parameter_node import (
    CT_ROLE,
    LANDMARKS_ROLE,
    STOMACH_ROLE,
    ParameterStore,
    get_nodes_by_class,
)
from ..mrml.settings import FitSettings
from ..mrml.shape_display import FIT_COLOR
from ..signals import Signal
from .landmarks_controller import LandmarksController

CASE_CT_ROLE, CASE_STOMACH_ROLE, CASE_LANDMARKS_ROLE = "CaseCT", "CaseStomach", "CasePoints"
_INPUT_ROLE_BY_CASE_ROLE = {
    CASE_CT_ROLE: CT_ROLE,
    CASE_STOMACH_ROLE: STOMACH_ROLE,
    CASE_LANDMARKS_ROLE: LANDMARKS_ROLE,
}


@dataclass(frozen=True)
class AnnotationSession:
    """The settings of a session. `label` is the stomach's value in multi-label maps."""

    cases_directory: Path
    rater: Rater
    is_blind: bool = False
    label: int | None = None


class CaseAnnotator:
    """Steps through the cases of a session, starting at the rater's last case.

    `load_error` and `save_error` concern the current case. `runner` must have no other user.
    """

    def __init__(
        self,
        session: AnnotationSession,
        store: ParameterStore,
        landmarks: LandmarksController,
        runner: JobRunner,
    ) -> None:
        self.changed: Signal[[]] = Signal()
        self.session = session
        self.cases = list_segmented_cases(session.cases_directory)
        self.completed_case_names = {
            case.name for case in self.cases if session.rater.read_annotation(case.name).is_complete
        }
        self.case_index = 0
        self.annotation = Annotation()
        self.warning_messages: list[str] = []
        self.is_loading = False
        self.load_error: InputError | None = None
        self.save_error: InputError | None = None
        self._store = store
        self._landmarks = landmarks
        self._runner = runner
        self._points: LandmarkPoints | None = None
        # Both by case index. A result is the directory of a finished job, or its error.
        self._jobs: dict[int, Job] = {}
        self._results: dict[int, Path | InputError] = {}

        # A case from a saved scene may have been edited since, so it is hidden, not removed.
        for role in _INPUT_ROLE_BY_CASE_ROLE:
            store.set_node(role, None)
        store.hide_orphaned_nodes()
        if session.is_blind:
            _check_no_visible_points(store)
        names, last_case = [case.name for case in self.cases], session.rater.last_case
        self.open_case(names.index(last_case) if last_case in names else 0)

    @property
    def current_case(self) -> CaseFiles:
        """The case at `case_index`."""
        return self.cases[self.case_index]

    @property
    def is_case_open(self) -> bool:
        """Whether the current case has been loaded into the scene."""
        return self._points is not None

    def mark_proposals_seen(self) -> None:
        """Record that the open case is no longer blind. A fit reveals as much as proposals do."""
        if self.is_case_open and not self.annotation.has_seen_proposals:
            self._save_annotation(replace(self.annotation, has_seen_proposals=True))

    def open_case(self, index: int) -> None:
        """Save the current case and begin to load that at `index`, which is clamped.

        Raises InputError, and keeps the current case, if it cannot be saved.
        """
        index = min(max(index, 0), len(self.cases) - 1)
        self._landmarks.stop_placement()
        self._save_points()
        annotation = self.session.rater.read_annotation(self.cases[index].name)
        self.session.rater.save_last_case(self.cases[index].name)
        self._remove_case_nodes()
        self.case_index, self.annotation = index, annotation
        self.warning_messages, self.load_error, self.is_loading = [], None, True

        required_indices = range(index, min(index + 2, len(self.cases)))
        for job_index, job in list(self._jobs.items()):
            # Restarting an exited worker removes the files of its jobs.
            if job_index not in (index - 1, *required_indices) or not job.worker.is_alive:
                self._runner.discard_job(self._jobs.pop(job_index))
                self._results.pop(job_index, None)
        for job_index in required_indices:
            if job_index not in self._jobs:
                self._jobs[job_index] = self._submit_preparation(job_index)
        self.changed.emit()

    def confirm_case(self) -> None:
        """Accept the remaining proposals and clear a rejection. Raises InputError unless open."""
        if not self._points:
            message = _("This case is not open, so it cannot be confirmed.")
            raise InputError(message, code="case_not_open")
        self._landmarks.stop_placement()
        self._save_points()
        for label in self._points.get_proposed_labels():
            self._points.confirm_proposal(label)
        self._save_points()
        self._save_annotation(replace(self.annotation, rejection_reason=""))

    def reject_case(self, reason: str) -> None:
        """Save the case as rejected. Raises InputError if `reason` is blank."""
        if not reason.strip():
            raise InputError(_("Give a reason for rejecting the case."), code="no_rejection_reason")
        self._save_annotation(replace(self.annotation, rejection_reason=reason.strip()))

    def save_changes(self) -> None:
        """Save the points if they have changed, and set or clear `save_error`."""
        try:
            self._save_points()
            self.save_error = None
        except InputError as error:
            self.save_error = error

    def update_scene(self) -> None:
        """Show the current case once it is prepared, make it the input, and save its changes."""
        if self.is_loading and (result := self._results.get(self.case_index)):
            self.is_loading = False
            if isinstance(result, InputError):
                self.load_error = result
            else:
                self._show_case(result)
        if self._points and not self._points.node.GetScene():
            self._show_points({})
        for case_role, input_role in _INPUT_ROLE_BY_CASE_ROLE.items():
            self._store.set_node(input_role, self._store.get_node(case_role))
        self.save_changes()

    def close(self) -> None:
        """Save the open case, stop the worker and remove the case's nodes."""
        self._landmarks.stop_placement()
        self.save_changes()
        if self.save_error:
            logging.getLogger(__name__).error(
                "The last change to an annotation is lost: %s", self.save_error
            )
        self._runner.cancel_all_jobs()
        self._remove_case_nodes()

    def _submit_preparation(self, index: int) -> Job:
        case = self.cases[index]
        options = {
            "scan_path": str(case.scan_path.absolute()),
            "ct_path": str(case.ct_path.absolute()) if case.ct_path else "",
            "label": self.session.label,
            "propose": not self.session.is_blind,
            "model_path": self._store.get_settings(FitSettings).model_path,
        }
        task = Task("run_case_preparation_task", options)
        store_result = partial(self._store_result, index)
        # The files are kept, so that a prefetched CT takes no memory until it is shown.
        return self._runner.submit(task, store_result, store_result, keep_files=True)

    def _store_result(self, index: int, result: Path | InputError) -> None:
        self._results[index] = result

    def _show_case(self, job_directory: Path) -> None:
        name = self.current_case.name
        with np.load(job_directory / RESULT_FILENAME) as arrays:
            proposals, self.warning_messages = json.loads(str(arrays["metadata"]))
            ct = add_ct_volume(arrays["ct"], arrays["ct_affine"], name) if "ct" in arrays else None
            surface = Surface(arrays["vertices"], arrays["faces"])
        self._store.set_node(CASE_CT_ROLE, ct)
        display = show_surface(self._store, CASE_STOMACH_ROLE, name, surface, {}).GetDisplayNode()
        display.SetColor(FIT_COLOR)
        display.SetVisibility2D(True)
        self._show_points(proposals)

    def _show_points(self, proposals: dict[str, list[float]]) -> None:
        points = initialize_landmark_node(
            self._store.get_or_create_node(
                CASE_LANDMARKS_ROLE, "vtkMRMLMarkupsFiducialNode", self.current_case.name
            )
        )
        for label, position in self.annotation.landmarks.items():
            is_proposal = self.annotation.origins[label] == ORIGIN_PROPOSED
            if not (is_proposal and self.session.is_blind):
                points.set_position(label, position, is_proposal)
        for label in proposals.keys() - points.get_positions().keys():
            points.set_position(label, np.array(proposals[label]), is_proposal=True)
        self._points = points

    def _save_points(self) -> None:
        # Deleting the node does not withdraw the rater's points.
        if not (self._points and self._points.node.GetScene()):
            return
        positions = dict(self._points.get_positions())
        # Nor does redoing a point, which unsets it until the next click.
        if (label := self._landmarks.current_label) in self.annotation.accepted_landmarks:
            positions.setdefault(label, self.annotation.landmarks[label])
        annotation = self.annotation.with_landmarks(positions, self._points.get_proposed_labels())
        rater_name = self.session.rater.name
        if annotation.to_json(rater_name) != self.annotation.to_json(rater_name):
            self._save_annotation(annotation)

    def _save_annotation(self, annotation: Annotation) -> None:
        self.session.rater.write_annotation(self.current_case.name, annotation)
        self.annotation = annotation
        if annotation.is_complete:
            self.completed_case_names.add(self.current_case.name)
        else:
            self.completed_case_names.discard(self.current_case.name)
        self.changed.emit()

    def _remove_case_nodes(self) -> None:
        self._points = None
        self._store.remove_nodes(*_INPUT_ROLE_BY_CASE_ROLE)


def _check_no_visible_points(store: ParameterStore) -> None:
    for node in get_nodes_by_class(store.scene, "vtkMRMLMarkupsFiducialNode"):
        if node.GetDisplayVisibility() and node.GetNumberOfDefinedControlPoints():
            message = _(
                "Blind annotation allows no other visible points. Hide {name}, or close the scene."
            )
            raise InputError(message.format(name=node.GetName()), code="visible_points")
