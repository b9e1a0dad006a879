"""Runs tasks in a worker process and delivers their results on the main thread.

The caller polls, because Python threads stall while Qt is idle.
"""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from stomach_ssm.core.errors import InputError

from ..signals import Signal
from .job_files import Task, has_succeeded
from .progress_file import ProgressUpdate, read_current_step, read_progress
from .worker_process import WorkerProcess

type ResultCallback = Callable[[Path], object]
type ErrorCallback = Callable[[InputError], object]


@dataclass(eq=False)
class Job:
    """A submitted task. `current_step` and `progress` are those of the last poll."""

    worker: WorkerProcess
    directory: Path
    on_result: ResultCallback
    on_error: ErrorCallback
    keep_files: bool
    current_step: str = ""
    progress: ProgressUpdate | None = None


class JobRunner:
    """A queue of jobs on one worker process, which starts on demand.

    `tasks_module` holds the task functions. `module_directory` is added to the worker's import
    path. Without `keep_worker_alive`, the worker stops when the queue is empty, to free its memory.
    `changed` is emitted when a job is submitted, reports progress, finishes or is discarded.
    """

    def __init__(
        self,
        tasks_module: str = f"{__package__}.tasks",
        module_directory: Path | None = None,
        *,
        keep_worker_alive: bool = True,
    ) -> None:
        self.changed: Signal[[]] = Signal()
        self._tasks_module = tasks_module
        self._module_directory = module_directory
        self._keep_worker_alive = keep_worker_alive
        self._worker: WorkerProcess | None = None
        self._pending_jobs: list[Job] = []

    @property
    def has_pending_jobs(self) -> bool:
        """Whether any job has yet to call back, so that `poll_jobs` must be called."""
        return bool(self._pending_jobs)

    def start_worker(self) -> WorkerProcess:
        """Return the worker process, which is started first unless it is running."""
        if not (self._worker and self._worker.is_alive):
            self._stop_worker()
            self._worker = WorkerProcess(self._tasks_module, self._module_directory)
        return self._worker

    def submit(
        self,
        task: Task,
        on_result: ResultCallback,
        on_error: ErrorCallback,
        *,
        keep_files: bool = False,
    ) -> Job:
        """Queue `task`. A later `poll_jobs` calls `on_result(job_directory)` or `on_error(error)`.

        An InputError raised by `on_result` goes to `on_error` too. The job's directory is removed
        afterwards, or with `keep_files`, by `discard_job`.
        """
        worker = self.start_worker()
        job = Job(worker, worker.enqueue_task(task), on_result, on_error, keep_files)
        self._pending_jobs.append(job)
        self.changed.emit()
        return job

    def discard_job(self, job: Job) -> None:
        """Remove the job's files and never call back. A job that has not begun is skipped."""
        shutil.rmtree(job.directory, ignore_errors=True)
        if job in self._pending_jobs:
            self._pending_jobs.remove(job)
            self.changed.emit()

    def cancel_job(self, job: Job) -> None:
        """Discard the job and kill the worker. Other pending jobs fail with `worker_stopped`."""
        self._stop_worker()
        self.discard_job(job)

    def cancel_all_jobs(self) -> None:
        """Discard every job and kill the worker. The runner can be used again."""
        self._stop_worker()
        for job in list(self._pending_jobs):
            self.discard_job(job)

    def poll_jobs(self) -> None:
        """Update the progress of each pending job, and call back for those that have finished."""
        for job in list(self._pending_jobs):
            # The callback of an earlier job may have discarded this one.
            if job in self._pending_jobs:
                self._poll_job(job)
        if not (self._pending_jobs or self._keep_worker_alive):
            self._stop_worker()

    def _poll_job(self, job: Job) -> None:
        failure = None
        try:
            if not _is_finished(job):
                self._update_progress(job)
                return
        except InputError as error:
            failure = error
        self._pending_jobs.remove(job)
        try:
            if failure:
                raise failure
            job.on_result(job.directory)
        except InputError as error:
            job.on_error(error)
        finally:
            if not job.keep_files:
                self.discard_job(job)
            self.changed.emit()

    def _update_progress(self, job: Job) -> None:
        step = read_current_step(job.directory)
        progress = read_progress(job.directory) or job.progress
        if (step, progress) != (job.current_step, job.progress):
            job.current_step, job.progress = step, progress
            self.changed.emit()

    def _stop_worker(self) -> None:
        if self._worker:
            self._worker.terminate()
            self._worker = None


def _is_finished(job: Job) -> bool:
    """Raise InputError if the task failed or its worker has exited."""
    if not job.directory.exists():
        raise InputError("The background process was stopped. Try again.", code="worker_stopped")
    # Read before the status, since the worker may finish the job and exit in between.
    was_alive = job.worker.is_alive
    if has_succeeded(job.directory):
        return True
    if not was_alive:
        raise InputError(
            f"The background process exited with status {job.worker.process.returncode}, "
            f"possibly for lack of memory. Try again. {job.worker.read_log_tail()}",
            code="worker_crashed",
        )
    return False
