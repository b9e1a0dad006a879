"""The child process in which PyTorch3D runs, so that no other code depends on torch."""

import io
import json
import os
import subprocess
import sys
import tempfile
import weakref
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..core.errors import InputError, SetupError
from .settings import Solver

_WORKER_PATH = Path(__file__).with_name("torch_worker.py")
_RESPONSE_MAGIC = b"SSM\n"
_LENGTH_BYTE_COUNT = 8
_MAX_LOG_LINE_LENGTH = 300
# These environment variables would make another interpreter load this one's packages.
_INTERPRETER_VARIABLES = ("PYTHONHOME", "PYTHONPATH", "PYTHONEXECUTABLE")


class TorchProcess:
    """A running torch_worker.py. Requests and responses are length-prefixed NumPy archives.

    Raises SetupError if the solver's Python cannot be started.
    """

    def __init__(self, solver: Solver) -> None:
        self._executable = _find_python_executable(solver.python)
        excluded_names = _INTERPRETER_VARIABLES if solver.python else ()
        environment = {
            name: value for name, value in os.environ.items() if name not in excluded_names
        }
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  It is closed with the process.
        try:
            self._process = subprocess.Popen(
                [self._executable, str(_WORKER_PATH), solver.device],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=environment,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise SetupError(
                f"The program cannot be started ({error.strerror}). "
                "Set `python` to a Python executable or to the directory of an environment.",
                code="python_not_executable",
                path=self._executable,
                parameters=("python",),
            ) from error
        self._terminate = weakref.finalize(self, _terminate_process, self._process, self._log)

    @property
    def is_running(self) -> bool:
        """Whether the child process has not exited."""
        return self._process.poll() is None

    def send_request(self, request: dict[str, Any], **arrays: Any) -> dict[str, np.ndarray]:
        """Send a JSON `request` with named `arrays`, and return the arrays of the response.

        Raises SetupError if the worker cannot import PyTorch3D, and InputError if it exits for
        another reason.
        """
        assert self._process.stdin
        assert self._process.stdout
        archive = io.BytesIO()
        np.savez(archive, request=json.dumps(request), **arrays)
        try:
            length_prefix = archive.tell().to_bytes(_LENGTH_BYTE_COUNT, "little")
            self._process.stdin.write(length_prefix + archive.getvalue())
            self._process.stdin.flush()
            if self._process.stdout.read(len(_RESPONSE_MAGIC)) != _RESPONSE_MAGIC:
                raise BrokenPipeError
            length = int.from_bytes(self._process.stdout.read(_LENGTH_BYTE_COUNT), "little")
            return dict(np.load(io.BytesIO(self._process.stdout.read(length))))
        except OSError as error:
            self._process.kill()
            self._process.wait()
            raise self._build_exit_error() from error
        except BaseException:
            # Otherwise, the next request would receive the response to this one.
            self._terminate()
            raise

    def _build_exit_error(self) -> InputError:
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        cause = lines[-1][:_MAX_LOG_LINE_LENGTH] if lines else "with no message"
        if cause.startswith(("ModuleNotFoundError", "ImportError")):
            return SetupError(
                f"PyTorch3D cannot be imported in {self._executable} ({cause}). Install it as "
                "github.com/facebookresearch/pytorch3d/blob/main/INSTALL.md describes, or create "
                'an environment with `conda create -p ENV -c conda-forge pytorch3d "numpy<2"` and '
                "set `python` to ENV. The default solver needs neither.",
                code="pytorch3d_not_installed",
                parameters=("python",),
            )
        return InputError(
            f"The PyTorch3D solver stopped in {self._executable} ({cause}). Check that this Python "
            "has PyTorch3D and enough memory, or use the default solver.",
            code="pytorch3d_failed",
            # The worker names this parameter if CUDA is unavailable.
            parameters=("device",) if "`device`" in cause else (),
        )


def _find_python_executable(python: str | None) -> str:
    """Resolve an environment directory to its executable. The default is this interpreter."""
    if not python:
        return sys.executable
    candidates = (Path(python, name) for name in ("bin/python", "python.exe", "Scripts/python.exe"))
    return next((str(path) for path in candidates if os.access(path, os.X_OK)), python)


def _terminate_process(process: subprocess.Popen[bytes], log: IO[bytes]) -> None:
    process.kill()
    process.communicate()
    log.close()
