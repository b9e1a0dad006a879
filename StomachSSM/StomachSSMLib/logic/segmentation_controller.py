"""Segments the stomach from the CT and any landmarks, and applies correction points."""

import json
import uuid
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import slicer
from scipy import ndimage
from slicer.i18n import tr as _

from stomach_ssm.core.arrays import BoolArray, FloatArray
from stomach_ssm.core.errors import InputError
from stomach_ssm.core.findings import get_warning_messages
from stomach_ssm.geometry.surface import Surface
from stomach_ssm.geometry.voxels import compute_box_affine, voxelize_in_box
from stomach_ssm.scan.confirmation import CONFIRMATION_TAG, STATUS_CONFIRMED, STATUS_UNCONFIRMED
from stomach_ssm.segmentation.preprocessing import prepare_ct
from stomach_ssm.segmentation.volume import Volume

from ..jobs.job_files import RESULT_FILENAME, Task
from ..jobs.job_runner import Job, JobRunner
from ..mrml.corrections import CorrectionMarkups
from ..mrml.nodes import set_segment_mask
from ..mrml.parameter_node import CT_ROLE, STOMACH_ROLE, Node, ParameterStore
from ..mrml.segments import create_segmentation_node
from ..mrml.settings import FitSettings
from ..mrml.transforms import get_index_to_world_matrix
from ..signals import Signal
from .base_controller import BaseController
from .input_controller import InputController
from .landmarks_controller import LandmarksController
from .total_segmentator import install_total_segmentator

# Seeds keep this distance from the surface, whose error can be about as large.
_SEED_MARGIN_MM = 7.0
_BACKGROUND_SEED_THICKNESS_MM = 5.0


@dataclass
class _SegmentationSession:
    """The inputs of one segmentation, and the state that its corrections continue from."""

    ct: Node
    affine: FloatArray
    image: Volume
    image_messages: list[str]
    method: str
    landmarks: dict[str, list[float]]
    model_path: str
    as_seeds: bool
    session_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    correction_points: list[tuple[str, list[float]]] = field(default_factory=list)
    output_node: Node = None
    output_digest: str = ""


class SegmentationController(BaseController):
    """Segments in the worker process, and again whenever the correction points change.

    `error` and `messages` are those of the last job. `fit_requested` follows the result of
    `start_segmentation_and_fit`.
    """

    def __init__(
        self,
        store: ParameterStore,
        inputs: InputController,
        landmarks: LandmarksController,
        runner: JobRunner,
    ) -> None:
        super().__init__(store)
        self.first_result_ready: Signal[[]] = Signal()
        self.fit_requested: Signal[[]] = Signal()
        self.corrections = CorrectionMarkups(store)
        self.error: InputError | None = None
        self.messages: list[str] = []
        self._inputs = inputs
        self._landmarks = landmarks
        self._runner = runner
        self._session: _SegmentationSession | None = None
        self._job: Job | None = None

    @property
    def is_running(self) -> bool:
        """Whether a job is pending."""
        return self._job is not None

    @property
    def is_correctable(self) -> bool:
        """Whether the last result is still selected and its landmarks have not moved."""
        session, node = self._session, self.store.get_node(STOMACH_ROLE)
        if not (session and node and session.output_node is node):
            return False
        return (
            session.method != "totalsegmentator"
            and not self._landmarks.get_unmet_precondition()
            and self._get_positions(session.method) == session.landmarks
        )

    def get_unmet_precondition(self) -> str:
        """Return which of the CT and the five landmarks is missing, or ""."""
        if not self.store.get_node(CT_ROLE):
            return _("Choose the CT first.")
        statuses = self._landmarks.get_statuses()
        if missing_labels := [label for label in statuses if statuses[label] == "missing"]:
            return _("Place {names} in step 2 first.").format(names=", ".join(missing_labels))
        return ""

    def start_segmentation(self, as_seeds: bool = False) -> None:
        """Submit a job whose result is a new segmentation node: the stomach, or seeds to grow.

        Raises InputError if an input is missing or the CT has a non-linear transform.
        """
        if message := self.get_unmet_precondition():
            raise InputError(message, code="segmentation_input_missing")
        self._start_session("auto", as_seeds)

    def start_segmentation_and_fit(self) -> None:
        """Segment with the network and any placed landmarks. Raises as `start_segmentation`."""
        self._start_session("network")

    def run_total_segmentator(self) -> None:
        """Install TotalSegmentator if necessary, and submit a job. Raises InputError on failure."""
        install_total_segmentator()
        self._start_session("totalsegmentator")

    def set_correction_kind(self, kind: str | None) -> None:
        """Make clicks in the views add correction points of `kind`. None leaves place mode."""
        if kind:
            self._landmarks.stop_placement()
        self.corrections.set_placement_kind(kind)

    def reset_state(self) -> None:
        """Discard the pending job and the session, which ends the corrections."""
        if self._job:
            self._runner.discard_job(self._job)
        self.corrections.set_placement_kind(None)
        self._session = self._job = self.error = None
        self.messages = []

    def update_scene(self) -> None:
        """End the session if the CT has changed; segment again if the corrections have."""
        if not (session := self._session):
            return
        if self.store.get_node(CT_ROLE) is not session.ct:
            self.reset_state()
        elif (
            not self._job
            and self.is_correctable
            and self.corrections.get_correction_points() != session.correction_points
        ):
            self._submit_job(session)

    def _start_session(self, method: str, as_seeds: bool = False) -> None:
        self._landmarks.stop_placement()
        if not (ct := self.store.get_node(CT_ROLE)):
            raise InputError(_("Choose the CT first."), code="segmentation_input_missing")
        if (affine := get_index_to_world_matrix(ct)) is None:
            message = _("The CT is under a non-linear transform. Harden the transform first.")
            raise InputError(message, code="nonlinear_ct_transform")
        voxels = slicer.util.arrayFromVolume(ct).T
        image, findings = prepare_ct(voxels, affine)
        if method == "totalsegmentator":
            image, findings = Volume(voxels, affine), ()
        landmarks = self._get_positions(method)
        model_path = self.store.get_settings(FitSettings).model_path
        self.reset_state()
        self.corrections.clear_points()
        messages = get_warning_messages(findings)
        self._session = _SegmentationSession(
            ct, affine, image, messages, method, landmarks, model_path, as_seeds
        )
        self._submit_job(self._session)

    def _get_positions(self, method: str) -> dict[str, list[float]]:
        # The fit that follows the network proposes landmarks, which must not end the corrections.
        if method == "auto" and self._landmarks.points:
            positions = self._landmarks.points.get_positions()
        else:
            positions = self._landmarks.get_user_landmarks()
        return {label: position.tolist() for label, position in positions.items()}

    def _submit_job(self, session: _SegmentationSession) -> None:
        session.correction_points = self.corrections.get_correction_points()
        options = {
            "session_id": session.session_id,
            "method": session.method,
            "landmarks": session.landmarks,
            "correction_points": session.correction_points,
            "model_path": session.model_path,
        }
        arrays = {"voxels": session.image.values, "affine": session.image.affine}
        self._job = self._runner.submit(
            Task("run_segmentation_task", options, arrays),
            partial(self._handle_result, session),
            self._handle_error,
        )

    def _handle_error(self, error: InputError) -> None:
        self._job, self.error, self.messages = None, error, []

    def _handle_result(self, session: _SegmentationSession, job_directory: Path) -> None:
        self._job = self.error = None
        # The CT may have changed since the last update.
        if self.store.get_node(CT_ROLE) is not session.ct:
            return
        with np.load(job_directory / RESULT_FILENAME) as result:
            self.messages = [*session.image_messages, *json.loads(str(result["messages"]))]
            surface = Surface(result["vertices"], result["faces"])
        is_first = session.output_node is None
        box, mask = voxelize_in_box(
            surface,
            session.affine,
            session.ct.GetImageData().GetDimensions(),
            _SEED_MARGIN_MM + _BACKGROUND_SEED_THICKNESS_MM,
        )
        affine = compute_box_affine(session.affine, box)
        if session.as_seeds:
            self._write_seeds(session.ct, mask, affine)
        elif is_first or self.is_correctable:
            self._write_segment(session, mask, affine, is_unconfirmed=bool(self.messages))
        if is_first:
            self.first_result_ready.emit()
            if session.method == "network":
                self.fit_requested.emit()

    def _is_output_unedited(self, session: _SegmentationSession) -> bool:
        return (
            not self._inputs.get_unmet_precondition()
            and self.store.get_node(STOMACH_ROLE) is session.output_node
            and self._inputs.read_input().digest == session.output_digest
        )

    def _write_segment(
        self,
        session: _SegmentationSession,
        mask: BoolArray,
        affine: FloatArray,
        is_unconfirmed: bool,
    ) -> None:
        if not self._is_output_unedited(session):
            if session.output_node:
                self.messages.append(_("Your edits are kept in their own segmentation."))
            is_external = session.method == "totalsegmentator"
            name = _("Stomach, TotalSegmentator") if is_external else _("Stomach from CT")
            self._inputs.select_derived_stomach(
                *create_segmentation_node(self.store.scene, name, session.ct)
            )
        node = self.store.get_node(STOMACH_ROLE)
        set_segment_mask(node, self._inputs.segment_id, mask, affine)
        self._inputs.segment.SetTag(
            CONFIRMATION_TAG, STATUS_UNCONFIRMED if is_unconfirmed else STATUS_CONFIRMED
        )
        session.output_node, session.output_digest = node, self._inputs.read_input().digest

    def _write_seeds(self, ct: Node, mask: BoolArray, affine: FloatArray) -> None:
        spacing_mm = np.linalg.norm(affine[:3, :3], axis=0)
        inside_mm = ndimage.distance_transform_edt(mask, spacing_mm)
        outside_mm = ndimage.distance_transform_edt(~mask, spacing_mm)
        stomach_seeds = inside_mm >= min(_SEED_MARGIN_MM, inside_mm.max() / 2)
        background_seeds = (outside_mm > _SEED_MARGIN_MM) & (
            outside_mm < _SEED_MARGIN_MM + _BACKGROUND_SEED_THICKNESS_MM
        )
        node, stomach_id = create_segmentation_node(self.store.scene, _("Stomach seeds"), ct)
        set_segment_mask(node, stomach_id, stomach_seeds, affine)
        background_id = node.GetSegmentation().AddEmptySegment("", _("Other"), [0.5, 0.6, 0.7])
        set_segment_mask(node, background_id, background_seeds, affine)
        self._inputs.select_derived_stomach(node, stomach_id)
        # Seeds must be grown and reviewed before they count as a stomach.
        self._inputs.segment.SetTag(CONFIRMATION_TAG, STATUS_UNCONFIRMED)
        self._inputs.requested_editor_effect = "Grow from seeds"
        self.messages.append(
            _("Press Initialize, paint more seeds where it is wrong, then Apply and confirm.")
        )
