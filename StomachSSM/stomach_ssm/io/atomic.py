"""Atomic output: a failure leaves no partial file, and only `overwrite` replaces a file."""

import errno
import os
import shutil
import uuid
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count, product
from pathlib import Path

from ..core.errors import InputError

_STAGING_PREFIX = ".partial-"
# The limit of every common file system.
_MAX_NAME_BYTES = 255
_WRITE_REMEDIES = {
    **dict.fromkeys(
        (errno.EACCES, errno.EBUSY, errno.EPERM),
        "If it is open in another program, such as Excel, close it and run again. "
        "Otherwise check its access rights.",
    ),
    errno.ENAMETOOLONG: "Choose a shorter name or path.",
    errno.ENOSPC: "Free disk space, or choose another drive.",
}


def check_output_paths(directory: Path, filenames: Sequence[str], overwrite: bool) -> None:
    """Raise InputError unless `filenames` can be written to `directory`.

    Also call this before a long computation, so that a conflict is reported immediately.
    """
    for name in (*directory.parts, *filenames):
        if (byte_count := len(os.fsencode(name))) > _MAX_NAME_BYTES:
            raise InputError(
                f"The output name {name[:30]}... has {byte_count} bytes, and the limit is "
                f"{_MAX_NAME_BYTES}. Choose a shorter name.",
                code="output_name_too_long",
            )
    # Unlike Path.exists, os.access reports an overlong or inaccessible path as absent.
    existing_ancestor = next(
        path for path in (directory, *directory.absolute().parents) if os.access(path, os.F_OK)
    )
    if not existing_ancestor.is_dir():
        raise InputError(
            "This is a file, not a directory. Choose another output path.",
            code="output_not_a_directory",
            path=existing_ancestor,
        )
    if not os.access(existing_ancestor, os.W_OK | os.X_OK):
        raise InputError(
            "There is no permission to write to this directory. Choose another output path.",
            code="write_permission_denied",
            path=existing_ancestor,
        )
    for path in (directory / filename for filename in filenames):
        if not os.access(path, os.F_OK):
            continue
        if path.is_dir():
            raise InputError(
                "This is a directory, not a file. Choose another output name.",
                code="output_is_a_directory",
                path=path,
            )
        if not overwrite:
            raise InputError(
                "The file already exists. Choose another output path, or set `overwrite`.",
                code="output_exists",
                path=path,
                parameters=("overwrite",),
            )


def protect_inputs(
    inputs: Iterable[Path | str | None], output_directory: Path, filenames: Iterable[str]
) -> None:
    """Raise InputError if writing `filenames` would replace one of `inputs`, under any alias."""
    for input_path, filename in product(filter(None, inputs), filenames):
        with suppress(OSError):
            if (output_directory / filename).samefile(input_path):
                raise InputError(
                    f"The output {filename} would replace this input. Choose another output "
                    "path, or rename the input.",
                    code="output_replaces_input",
                    path=input_path,
                )


def write_text_atomically(path: Path, text: str) -> None:
    """Create or replace `path` with `text` in UTF-8. Raises InputError on failure."""
    write_bytes_atomically(path, text.encode())


def write_bytes_atomically(path: Path, content: bytes) -> None:
    """Create or replace `path` with `content`. Raises InputError on failure."""
    with stage_output_files(path.parent, [path.name], overwrite=True) as staging_directory:
        (staging_directory / path.name).write_bytes(content)


def write_files(files: Mapping[str, bytes], staging_directory: Path) -> None:
    """Write each content in `files` under its file name. This alone is not atomic."""
    for filename, content in files.items():
        (staging_directory / filename).write_bytes(content)


def compute_checksum(content: bytes) -> int:
    """Return the CRC-32 of `content`."""
    return zlib.crc32(content)


def back_up_if_modified(path: Path, expected_checksum: int | None) -> Path | None:
    """Copy an output file whose checksum is not `expected_checksum`, and return the copy's path."""
    if not path.is_file():
        return None
    content = path.read_bytes()
    if compute_checksum(content) == expected_checksum:
        return None
    stem, _, suffix = path.name.partition(".")
    candidates = (path.with_name(f"{stem}-edited-{index}.{suffix}") for index in count(1))
    backup_path = next(
        candidate
        for candidate in candidates
        if not candidate.exists() or candidate.read_bytes() == content
    )
    write_bytes_atomically(backup_path, content)
    return backup_path


def remove_staging_directories(directory: Path) -> None:
    """Remove the staging directories that a killed process left in `directory`."""
    for staging_directory in directory.glob(f"{_STAGING_PREFIX}*"):
        shutil.rmtree(staging_directory, ignore_errors=True)


@contextmanager
def translate_write_errors(directory: Path) -> Iterator[None]:
    """Convert an OSError to an InputError with the path of the file, or else of `directory`."""
    try:
        yield
    except OSError as error:
        # A path in the staging directory would mean nothing to the user.
        paths = (str(path) for path in (error.filename, error.filename2) if path)
        remedy = _WRITE_REMEDIES.get(error.errno or 0, "Check the drive, or choose another output.")
        raise InputError(
            f"The output cannot be written ({error.strerror}). {remedy}",
            code="write_failed",
            path=next((path for path in paths if _STAGING_PREFIX not in path), directory),
        ) from error


@contextmanager
def stage_output_files(
    directory: Path, filenames: Sequence[str], overwrite: bool = False
) -> Iterator[Path]:
    """Yield a staging directory, and move its `filenames` into `directory` on success.

    A file that was not staged is removed from `directory`, so that old and new results never mix.
    The last file name is removed first and moved last: if it exists, the set is complete.
    Raises InputError if `check_output_paths` or a write fails.
    """
    check_output_paths(directory, filenames, overwrite)
    is_new_directory = not os.access(directory, os.F_OK)
    staging_parent = directory.parent if is_new_directory else directory
    staging_directory = staging_parent / f"{_STAGING_PREFIX}{uuid.uuid4().hex[:12]}"
    with translate_write_errors(directory), ExitStack() as cleanup:
        cleanup.callback(shutil.rmtree, staging_directory, ignore_errors=True)
        staging_directory.mkdir(parents=True)
        yield staging_directory
        if is_new_directory and not directory.exists():
            staging_directory.rename(directory)
            return
        check_output_paths(directory, filenames, overwrite)
        if len(filenames) > 1:
            # Windows cannot rename an open file. Failing here leaves the previous set complete.
            for path in (directory / filename for filename in filenames):
                if path.exists():
                    path.replace(path)
            (directory / filenames[-1]).unlink(missing_ok=True)
        for filename in filenames:
            if (staging_directory / filename).exists():
                (staging_directory / filename).replace(directory / filename)
            else:
                (directory / filename).unlink(missing_ok=True)
