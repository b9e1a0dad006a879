"""Starts and ends the sessions in which a rater annotates a cohort."""

from ..jobs.job_runner import JobRunner
from ..mrml.parameter_node import ParameterStore
from ..signals import Signal
from .annotation_mode import AnnotationMode
from .base_controller import BaseController
from .case_annotator import AnnotationSession, CaseAnnotator
from .landmarks_controller import LandmarksController


class AnnotationController(BaseController):
    """Owns the `annotator` of the active session, and keeps `mode` consistent with it."""

    def __init__(
        self,
        store: ParameterStore,
        mode: AnnotationMode,
        landmarks: LandmarksController,
        runner: JobRunner,
    ) -> None:
        super().__init__(store)
        self.session_requested: Signal[[]] = Signal()
        self.case_opened: Signal[[]] = Signal()
        self.annotator: CaseAnnotator | None = None
        self._mode = mode
        self._landmarks = landmarks
        self._runner = runner

    def start_session(self, session: AnnotationSession) -> CaseAnnotator:
        """End any active session and open the rater's last case.

        Raises InputError if there are no cases, or if a blind session would show other points.
        """
        self.session_requested.emit()
        self.stop_session()
        self.annotator = CaseAnnotator(session, self.store, self._landmarks, self._runner)
        self.annotator.changed.connect(self.changed.emit)
        self._update_mode()
        self.changed.emit()
        return self.annotator

    def stop_session(self) -> None:
        """Save the open case and remove it from the scene, if a session is active."""
        if annotator := self.annotator:
            self.annotator = None
            self._update_mode()
            annotator.close()
            self.changed.emit()

    def reset_state(self) -> None:
        """End the session."""
        self.stop_session()

    def mark_proposals_seen(self) -> None:
        """Record that the rater has seen the model's landmarks, if a case is open."""
        if self.annotator:
            self.annotator.mark_proposals_seen()

    def update_scene(self) -> None:
        """Show the current case once it is prepared, and save any change of its points."""
        if not self.annotator:
            return
        was_open = self.annotator.is_case_open
        self.annotator.update_scene()
        self._update_mode()
        if self.annotator.is_case_open and not was_open:
            self.case_opened.emit()

    def _update_mode(self) -> None:
        annotator = self.annotator
        self._mode.is_active = annotator is not None
        self._mode.is_blind = annotator is not None and annotator.session.is_blind
        self._mode.is_case_open = annotator is not None and annotator.is_case_open
