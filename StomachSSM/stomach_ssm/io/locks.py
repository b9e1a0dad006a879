"""Locks that prevent concurrent writes to one output. The OS releases those of a killed job."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from filelock import FileLock, Timeout

from ..core.errors import InputError
from .atomic import check_output_paths, compute_checksum, translate_write_errors


def lock_output_directory(directory: Path) -> AbstractContextManager[None]:
    """Hold the lock of `directory`. Raises InputError if another job holds it."""
    return _hold_lock(directory / ".stomach-ssm.lock", directory)


def lock_output_file(path: Path) -> AbstractContextManager[None]:
    """Hold the lock of the file `path`. Raises InputError if another job holds it."""
    name_checksum = compute_checksum(os.fsencode(path.name))
    return _hold_lock(path.with_name(f".stomach-ssm-{name_checksum:08x}.lock"), path)


@contextmanager
def _hold_lock(lock_path: Path, output_path: Path) -> Iterator[None]:
    check_output_paths(lock_path.parent, [], overwrite=False)
    created_directories = list(
        takewhile(lambda parent: not parent.exists(), lock_path.absolute().parents)
    )
    lock = FileLock(lock_path, blocking=False)
    with translate_write_errors(lock_path.parent):
        lock_path.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                "Another job is writing this output. Wait for it to finish, or choose another.",
                code="output_locked",
                path=output_path,
            ) from None
    try:
        yield
    finally:
        # Unlinked while it is held, so that no other job has locked this file. On Windows that
        # fails, and the release removes it.
        with suppress(OSError):
            lock_path.unlink()
        lock.release()
        # Remove the directories created for the lock, unless the job wrote to them.
        with suppress(OSError):
            for directory in created_directories:
                directory.rmdir()
