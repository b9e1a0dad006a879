"""Progress of a job, passed from the worker process through files in the job's directory."""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_PROGRESS_FILENAME = "progress"
_STEPS_FILENAME = "steps"
_MIN_WRITE_INTERVAL_S = 0.1
_MIN_ELAPSED_FOR_ESTIMATE_S = 1.0


class ProgressUpdate(NamedTuple):
    """Progress of one stage. `remaining_seconds` is None until it can be estimated."""

    title: str
    completed_count: int
    total_count: int
    remaining_seconds: int | None


class ProgressFileWriter:
    """A progress callback that writes rate-limited updates into `job_directory`."""

    def __init__(self, job_directory: Path) -> None:
        self._path = job_directory / _PROGRESS_FILENAME
        self._start_time = self._last_write_time = 0.0

    def __call__(self, title: str, completed_count: int, total_count: int) -> None:
        """Write the update. The first and the last of a stage are never skipped."""
        now = time.monotonic()
        # Timed from the first result, to exclude the start-up of the process pool.
        if completed_count <= 1:
            self._start_time = now
        is_intermediate = 0 < completed_count < total_count
        if is_intermediate and now - self._last_write_time < _MIN_WRITE_INTERVAL_S:
            return
        self._last_write_time = now
        elapsed_s, remaining_s = now - self._start_time, None
        if elapsed_s > _MIN_ELAPSED_FOR_ESTIMATE_S:
            remaining_s = round(elapsed_s / (completed_count - 1) * (total_count - completed_count))
        partial_path = self._path.with_suffix(".partial")
        partial_path.write_text(json.dumps([title, completed_count, total_count, remaining_s]))
        # Windows cannot replace a file that the parent is reading; the next update will succeed.
        with suppress(PermissionError):
            partial_path.replace(self._path)


def read_progress(job_directory: Path) -> ProgressUpdate | None:
    """Return the latest update, or None if there is none or it cannot be read now."""
    with suppress(OSError):
        return ProgressUpdate(*json.loads((job_directory / _PROGRESS_FILENAME).read_bytes()))
    return None


def write_step(job_directory: Path, step: str) -> None:
    """Record that the task has begun `step`, which is a single word."""
    with (job_directory / _STEPS_FILENAME).open("a", encoding="utf-8") as stream:
        stream.write(f"{step}\n")


def read_current_step(job_directory: Path) -> str:
    """Return the last step that the task recorded, or "" if there is none."""
    with suppress(OSError):
        if steps := (job_directory / _STEPS_FILENAME).read_text(encoding="utf-8").split():
            return steps[-1]
    return ""
