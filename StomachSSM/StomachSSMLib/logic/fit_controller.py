"""Step 3: runs the fit, stores its result in the scene, and detects when that is out of date."""

import base64
import json
import os
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import slicer
from slicer.i18n import tr as _

from stomach_ssm.core.errors import InputError
from stomach_ssm.core.findings import get_warning_messages
from stomach_ssm.fitting.result import Fit
from stomach_ssm.fitting.serialization import deserialize_fit
from stomach_ssm.io.model_file import bundled_model, load_model_or_default
from stomach_ssm.model.shape_model import ShapeModel

from ..jobs.job_files import RESULT_FILENAME, Task
from ..jobs.job_runner import Job, JobRunner
from ..mrml.evidence import read_evidence_arrays
from ..mrml.landmark_points import LandmarkPoints
from ..mrml.parameter_node import CT_ROLE, ParameterStore
from ..mrml.settings import ExplorationSettings, FitSettings
from ..signals import Signal
from .annotation_mode import AnnotationMode
from .base_controller import BaseController
from .input_controller import InputController
from .landmarks_controller import LandmarksController

FIT_RECORD_ROLE = "FitRecord"
FIT_STEPS = ("", "surface", "pose", "shape", "refinement", "verdict")
_INPUTS_ATTRIBUTE = "StomachSSM.Inputs"
_POSITION_TOLERANCE_MM = 0.01

type InputSignature = dict[str, Any]


class FitController(BaseController):
    """Fits the model in the worker process, either for a result or to propose landmarks.

    `error` is that of the last fit. `solver_python` is the interpreter that runs PyTorch3D, or ""
    for Slicer's own. `first_result_stored` follows `result_stored` if the scene had no fit.
    """

    def __init__(
        self,
        store: ParameterStore,
        mode: AnnotationMode,
        inputs: InputController,
        landmarks: LandmarksController,
        runner: JobRunner,
    ) -> None:
        super().__init__(store)
        self.result_stored: Signal[[]] = Signal()
        self.first_result_stored: Signal[[]] = Signal()
        self.repaired_segment_requested: Signal[[]] = Signal()
        self.error: InputError | None = None
        self.proposal_warnings = ""
        self.solver_python = ""
        self._mode = mode
        self._inputs = inputs
        self._landmarks = landmarks
        self._runner = runner
        self._job: Job | None = None
        self._result_cache: tuple[object, Fit | None] | None = None
        self._model_cache: tuple[object, ShapeModel, InputError | None] | None = None

    @property
    def result(self) -> Fit | None:
        """The fit stored in the scene. None if there is none or its record is damaged."""
        if not (node := self.store.get_node(FIT_RECORD_ROLE)):
            return None
        cache_key = node, node.GetMTime()
        if not self._result_cache or self._result_cache[0] != cache_key:
            try:
                fit = deserialize_fit(base64.b64decode(node.GetText()))
            except (EOFError, KeyError, ValueError, BadZipFile) as error:
                message = _("The fit saved in this scene cannot be read ({cause}). Fit again.")
                self.error = InputError(message.format(cause=error), code="damaged_fit_record")
                fit = None
            self._result_cache = cache_key, fit
        return self._result_cache[1]

    @property
    def displayable_result(self) -> Fit | None:
        """The stored fit, unless it is out of date or annotation is blind."""
        return None if self.is_blind or self.is_out_of_date else self.result

    @property
    def is_out_of_date(self) -> bool:
        """Whether an input or a setting differs from those of the stored fit."""
        if not (node := self.store.get_node(FIT_RECORD_ROLE)):
            return False
        return not self._is_signature_current(json.loads(node.GetAttribute(_INPUTS_ATTRIBUTE)))

    @property
    def is_blind(self) -> bool:
        """Whether annotation is blind, so that a fit would reveal the landmarks."""
        return self._mode.is_blind

    @property
    def current_step(self) -> str | None:
        """One of `FIT_STEPS` while a fit runs, otherwise None. "" means that it has not begun."""
        return self._job.current_step if self._job else None

    @property
    def is_proposal_available(self) -> bool:
        """Whether a fit can start now and has at least one landmark to propose."""
        if self._job or self.is_blind or self.get_unmet_precondition():
            return False
        return set(self._landmarks.get_statuses().values()) != {"placed"}

    def get_unmet_precondition(self) -> str:
        """Return what is wrong with the stomach or the landmarks, or ""."""
        return self._inputs.get_unmet_precondition() or self._landmarks.get_unmet_precondition()

    def get_unmet_result_precondition(self) -> str:
        """Return why there is no up-to-date fit, or ""."""
        if not self.result:
            return _("Fit the model first.")
        return _("The inputs have changed. Fit again first.") if self.is_out_of_date else ""

    def get_proposal_status(self) -> str:
        """Return the problem with the landmarks, the last proposal's warnings, or a hint."""
        if message := self._landmarks.get_unmet_precondition() or self.proposal_warnings:
            return message
        if "missing" in self._landmarks.get_statuses().values():
            return _("Optional: the fit proposes any that are missing.")
        return ""

    def load_selected_model(self) -> tuple[ShapeModel, InputError | None]:
        """Return the model in the settings, or the bundled model and the error of reading it."""
        path = self.store.get_settings(FitSettings).model_path
        # A rebuild can replace the file.
        cache_key = path, Path(path).stat().st_mtime_ns if os.access(path, os.F_OK) else None
        if not self._model_cache or self._model_cache[0] != cache_key:
            try:
                self._model_cache = cache_key, load_model_or_default(path), None
            except InputError as error:
                self._model_cache = cache_key, bundled_model(), error
        return self._model_cache[1:]

    def start_fit(self, propose: bool = False) -> None:
        """Submit a fit. With `propose`, it fills the missing landmarks and stores no result.

        Raises InputError if the stomach or the landmarks are invalid.
        """
        self._landmarks.stop_placement()
        stomach = self._inputs.read_input()
        if message := self._landmarks.get_unmet_precondition():
            raise InputError(message, code="invalid_landmarks")
        self.cancel_fit()
        # Store the settings in the scene, so that a later change of the defaults has no effect.
        self.store.update_settings(FitSettings)
        settings = self.store.get_settings(FitSettings)
        landmarks = self._landmarks.get_user_landmarks()
        options = {
            "landmarks": {label: position.tolist() for label, position in landmarks.items()},
            "component_count": settings.component_count,
            "refine": settings.refine and not propose,
            "model_path": settings.model_path,
            "solver": settings.solver,
            "is_operated": settings.operated,
            "enforce_landmarks": settings.enforce_landmarks,
            "is_unconfirmed": self._inputs.is_unconfirmed,
            "python": self.solver_python,
        }
        on_result = partial(
            self._handle_result,
            self.compute_input_signature(),
            self._landmarks.ensure_points() if propose else None,
        )
        self.error, self.proposal_warnings = None, ""
        evidence = read_evidence_arrays(stomach, self.store.get_node(CT_ROLE))
        ct_arrays = {} if propose else self._inputs.read_ct_for_check()
        task = Task("run_fit_task", options, stomach.to_arrays() | evidence | ct_arrays)
        self._job = self._runner.submit(task, on_result, self._handle_error)

    def cancel_fit(self) -> None:
        """Kill the running fit, if any. The stored result is kept."""
        if job := self._job:
            self._job = None
            self._runner.cancel_job(job)

    def reset_state(self) -> None:
        """Cancel the running fit and clear the messages of the last one."""
        self.cancel_fit()
        self.error, self.proposal_warnings = None, ""

    def store_result(self, record: bytes, signature: InputSignature) -> None:
        """Store a serialized fit in the scene, with the signature of its inputs."""
        is_first = not self.store.get_node(FIT_RECORD_ROLE)
        node = self.store.get_or_create_node(
            FIT_RECORD_ROLE, "vtkMRMLTextNode", "Stomach fit record"
        )
        node.SetHideFromEditors(True)
        node.SetForceCreateStorageNode(slicer.vtkMRMLTextNode.CreateStorageNodeAlways)
        node.SetText(base64.b64encode(record).decode())
        node.SetAttribute(_INPUTS_ATTRIBUTE, json.dumps(signature))
        # A record that is identical to the last one still counts as a new result.
        self._result_cache = None
        self.store.update_settings(ExplorationSettings, beta=None)
        fit, points = self.result, self._landmarks.points
        # The displayed proposals must be those that are exported.
        if fit and points and fit.verdict != "failed" and self._is_signature_current(signature):
            points.apply_proposals(fit.landmarks, replace_only=True)
        self.result_stored.emit()
        if is_first:
            self.first_result_stored.emit()

    def compute_input_signature(self) -> InputSignature:
        """Describe the inputs by content, so that the signature survives saving the scene.

        Its keys are stored. Raises InputError if the stomach or the landmarks are invalid.
        """
        stomach, landmarks = self._inputs.read_input(), self._landmarks.get_user_landmarks()
        settings = self.store.get_settings(FitSettings).to_dict()
        # These three keys are present only if true, since a scene of format 1 has none.
        for key in ("operated", "enforce_landmarks"):
            if not settings[key]:
                del settings[key]
        if self._inputs.is_unconfirmed:
            settings["unconfirmed"] = True
        return {
            "exact": [stomach.digest, list(landmarks), settings],
            "positions": np.vstack([stomach.compute_probe_points(), *landmarks.values()]).tolist(),
        }

    def _is_signature_current(self, signature: InputSignature) -> bool:
        if self.get_unmet_precondition():
            return False
        current = self.compute_input_signature()
        return current["exact"] == signature["exact"] and np.allclose(
            current["positions"], signature["positions"], rtol=0, atol=_POSITION_TOLERANCE_MM
        )

    def _handle_result(
        self, signature: InputSignature, proposal_target: LandmarkPoints | None, job_directory: Path
    ) -> None:
        self._job = None
        record = (job_directory / RESULT_FILENAME).read_bytes()
        if proposal_target:
            self._apply_proposals(deserialize_fit(record), signature, proposal_target)
        else:
            self.store_result(record, signature)

    def _handle_error(self, error: InputError) -> None:
        self._job, self.error = None, error

    def _apply_proposals(self, fit: Fit, signature: InputSignature, target: LandmarkPoints) -> None:
        if target != self._landmarks.points or not self._is_signature_current(signature):
            self.proposal_warnings = _("The inputs changed meanwhile. Propose again.")
            return
        self.proposal_warnings = "\n".join(get_warning_messages(fit.findings))
        if fit.verdict != "failed":
            target.apply_proposals(fit.landmarks)
