"""A child process that runs jobs in order and outlives them, so that it imports only once."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from .job_files import Task

_MAIN_MODULE_DIRECTORY = Path(__file__).parents[2]
_BOOTSTRAP_CODE = (
    "import sys; sys.path[:1] = sys.argv[3:]; "
    "from StomachSSMLib.jobs.worker_main import run_worker_loop; run_worker_loop()"
)
_LOG_TAIL_LENGTH = 600


class WorkerProcess:
    """Starts on construction. `tasks_module` must be importable from `module_directory`."""

    def __init__(self, tasks_module: str, module_directory: Path | None = None) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="StomachSSM-"))
        import_paths = filter(None, [_MAIN_MODULE_DIRECTORY, module_directory])
        arguments = [self.directory, tasks_module, *import_paths]
        with (self.directory / "log").open("wb") as log:
            # In Slicer, sys.executable is its bundled PythonSlicer.
            self.process = subprocess.Popen(
                [sys.executable, "-c", _BOOTSTRAP_CODE, *map(str, arguments)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )

    @property
    def is_alive(self) -> bool:
        """Whether the process is still running."""
        return self.process.poll() is None

    def enqueue_task(self, task: Task) -> Path:
        """Queue `task` and return its job directory. Removing that directory skips the task."""
        job_directory = Path(tempfile.mkdtemp(dir=self.directory))
        task.write_request(job_directory)
        assert self.process.stdin
        # If the process has just exited, the next poll of the job reports it.
        with suppress(OSError):
            os.write(self.process.stdin.fileno(), f"{job_directory.name}\n".encode())
        return job_directory

    def read_log_tail(self) -> str:
        """Return the end of the process's standard output and standard error."""
        log = (self.directory / "log").read_text(encoding="utf-8", errors="replace")
        return log[-_LOG_TAIL_LENGTH:]

    def terminate(self) -> None:
        """Kill the process and remove the directories of all its jobs."""
        if self.is_alive:
            # PythonSlicer is a launcher: killing it alone would leave the interpreter running.
            with suppress(OSError, ValueError):
                os.kill(int((self.directory / "pid").read_text()), signal.SIGTERM)
            self.process.kill()
        self.process.communicate()
        shutil.rmtree(self.directory, ignore_errors=True)
