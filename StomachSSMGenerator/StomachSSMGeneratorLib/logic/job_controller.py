"""The base class of the controllers that run one long job at a time."""

import json
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from stomach_ssm.core.errors import InputError
from StomachSSMLib.jobs.job_files import Task
from StomachSSMLib.jobs.job_runner import Job, JobRunner
from StomachSSMLib.jobs.progress_file import ProgressUpdate
from StomachSSMLib.logic.base_controller import BaseController
from StomachSSMLib.mrml.parameter_node import ParameterStore

from ..jobs.job_files import JSON_RESULT_FILENAME


class JobController(BaseController):
    """Tracks the progress and the `error` of its last job. `runner` must have no other user."""

    def __init__(self, store: ParameterStore, runner: JobRunner) -> None:
        super().__init__(store)
        self.error: InputError | None = None
        self._runner = runner
        self._job: Job | None = None

    @property
    def progress(self) -> ProgressUpdate | None:
        """The progress of the running job, or None if there is none."""
        if not self._job:
            return None
        return self._job.progress or ProgressUpdate(_("Starting"), 0, 0, None)

    def submit_task(self, task: Task) -> None:
        """Cancel the running job, if any, and start `task`."""
        self.cancel_job()
        self.error = None
        self._job = self._runner.submit(task, self._read_result, self._handle_error)

    def cancel_job(self) -> None:
        """Kill the running job, if any."""
        self._job = None
        self._runner.cancel_all_jobs()

    def handle_result(self, result: dict[str, Any]) -> None:
        """Apply the JSON result of a job that succeeded."""
        raise NotImplementedError

    def _read_result(self, job_directory: Path) -> None:
        self._job = None
        self.handle_result(json.loads((job_directory / JSON_RESULT_FILENAME).read_bytes()))

    def _handle_error(self, error: InputError) -> None:
        self._job, self.error = None, error
