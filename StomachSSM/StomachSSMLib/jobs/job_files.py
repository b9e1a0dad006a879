"""The request and status files through which the parent and the worker process exchange a job."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from stomach_ssm.core.errors import InputError

RESULT_FILENAME = "result.npz"
_REQUEST_FILENAME = "request.npz"
_STATUS_FILENAME = "status.json"

type Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Task:
    """The call `function_name(job_directory, arrays, **options)`. `options` must be JSON values."""

    function_name: str
    options: Mapping[str, Any]
    arrays: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def from_directory(cls, job_directory: Path) -> Self:
        """Read the request. Raises OSError if the job has been discarded."""
        with np.load(job_directory / _REQUEST_FILENAME) as archive:
            arrays = dict(archive)
        function_name, options = json.loads(str(arrays.pop("request")))
        return cls(function_name, options, arrays)

    def write_request(self, job_directory: Path) -> None:
        """Write the file that `from_directory` reads."""
        request = json.dumps([self.function_name, self.options])
        np.savez(job_directory / _REQUEST_FILENAME, request=request, **self.arrays)


def write_status(job_directory: Path, error: InputError | None) -> None:
    """Atomically mark the job as finished, with the error that ended it, if any."""
    document = None
    if error:
        document = {
            "message": error.message,
            "code": error.code,
            "path": str(error.path) if error.path else None,
            "parameters": error.parameters,
        }
    partial_path = (job_directory / _STATUS_FILENAME).with_suffix(".partial")
    partial_path.write_text(json.dumps(document), encoding="utf-8")
    partial_path.rename(job_directory / _STATUS_FILENAME)


def has_succeeded(job_directory: Path) -> bool:
    """Return False until the job has finished. Raises the job's InputError if it failed."""
    path = job_directory / _STATUS_FILENAME
    if not path.exists():
        return False
    if document := json.loads(path.read_bytes()):
        raise InputError(
            document["message"],
            code=document["code"],
            path=document["path"],
            parameters=tuple(document["parameters"]),
        )
    return True
