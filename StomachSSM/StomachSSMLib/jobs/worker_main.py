"""Entry point of the worker process."""

import os
import shutil
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType

from stomach_ssm.core.errors import InputError

from .job_files import Task, write_status


def run_worker_loop() -> None:
    """Run each job directory named on standard input, until the parent closes the pipe.

    The command-line arguments are the worker's temporary directory and the tasks module.
    """
    temporary_directory = Path(sys.argv[1])
    (temporary_directory / "pid").write_text(str(os.getpid()))
    # The import is slow, so it follows the PID file, which lets the parent terminate the worker.
    tasks_module = import_module(sys.argv[2])

    for line in sys.stdin:
        # The parent discards a job by removing its directory.
        with suppress(OSError):
            _run_job(tasks_module, temporary_directory / line.strip())
    # Slicer exited without stopping the worker: remove the patient data.
    shutil.rmtree(temporary_directory, ignore_errors=True)


def _run_job(tasks_module: ModuleType, job_directory: Path) -> None:
    task = Task.from_directory(job_directory)
    try:
        getattr(tasks_module, task.function_name)(job_directory, task.arrays, **task.options)
    except InputError as error:
        write_status(job_directory, error)
    except Exception:  # Reported to the user; the next job still runs.
        message = f"Unexpected error; please report it.\n{traceback.format_exc()}"
        write_status(job_directory, InputError(message, code="unexpected_error"))
    else:
        write_status(job_directory, None)
