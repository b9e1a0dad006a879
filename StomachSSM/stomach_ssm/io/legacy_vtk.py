"""Reading legacy VTK files, which hold a mesh or an image, through `legacy_vtk_worker`."""

import atexit
import io
import json
import os
import re
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from .read_errors import DamagedFileError, alias_as_utf8

_HEADER_BYTES = 2048
_WORKER_LOCK = threading.Lock()


def is_vtk_image(path: Path) -> bool:
    """Return whether `path` is a legacy VTK file of voxels."""
    return path.suffix.lower() == ".vtk" and bool(read_vtk_image_shape(path))


def read_vtk_image_shape(path: Path) -> tuple[int, ...]:
    """Return the declared shape of a legacy VTK image, or () for any other file."""
    with suppress(OSError), path.open("rb") as file:
        pattern = rb"(?is)DATASET\s+STRUCTURED_POINTS.*?DIMENSIONS\s+(\d+)\s+(\d+)\s+(\d+)"
        if match := re.search(pattern, file.read(_HEADER_BYTES)):
            return tuple(map(int, match.groups()))
    return ()


def read_legacy_vtk(path: Path) -> dict[str, np.ndarray]:
    """Return the arrays of `legacy_vtk_worker.read_arrays`. Raises DamagedFileError."""
    with _WORKER_LOCK, alias_as_utf8(path) as alias:
        worker, reply = _start_worker(os.getpid()), b""
        assert worker.stdin and worker.stdout
        try:
            worker.stdin.write(f"{json.dumps(alias)}\n".encode())
            worker.stdin.flush()
            reply = worker.stdout.read(int(worker.stdout.readline() or 0))
        finally:
            if not reply:
                _stop_worker(worker)
                _start_worker.cache_clear()
    if not reply:
        raise DamagedFileError("VTK cannot read it completely")
    return dict(np.load(io.BytesIO(reply)))


@cache
def _start_worker(_parent_id: int) -> subprocess.Popen[bytes]:
    """Start one worker per process, since a data set has thousands of files."""
    worker = subprocess.Popen(
        [sys.executable, "-P", str(Path(__file__).with_name("legacy_vtk_worker.py"))],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
    )
    atexit.register(_stop_worker, worker)
    return worker


def _stop_worker(worker: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), worker:
        worker.kill()
