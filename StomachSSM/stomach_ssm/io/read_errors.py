"""Validation and error translation that all readers share.

A reader runs inside `guard_file_read`, wraps each third-party parser call in `catch_parser_errors`,
and raises DamagedFileError from its own checks. Any other exception is a bug, and propagates.
"""

import json
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..core.errors import InputError

MAX_TEXT_BYTES = 50_000_000
_LATIN_CODE_PAGES = ("cp1250", "cp1252", "cp1254", "cp1257")
# Other scripts have no ASCII letter beside a non-ASCII one.
_LATIN_WORD_PATTERN = rb"[A-Za-z]{2}[\x80-\xff]|[\x80-\xff][A-Za-z]{2}"
_MAX_CAUSE_LENGTH = 120
_DEFAULT_REMEDY = "Save or copy it again."
# Raised by decoding JSON or npz data, and by reading a value of the wrong type or size from it.
_DOCUMENT_ERRORS = (
    AttributeError,
    EOFError,
    IndexError,
    OverflowError,
    RecursionError,
    TypeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


class DamagedFileError(ValueError):
    """Content that violates its file format. The text is a clause that states the violation."""


def match_suffix(path: Path, suffixes: Iterable[str]) -> str | None:
    """Return the longest of the lowercase `suffixes` that ends the file name, ignoring case."""
    return max(filter(path.name.lower().endswith, suffixes), key=len, default=None)


def read_text_file(path: Path, is_ascii_sufficient: bool = False) -> str:
    """Return the text of a Unicode file, or of one that all Latin code pages decode alike.

    With `is_ascii_sufficient`, any other file has its non-ASCII characters replaced.
    Raises InputError if the encoding is uncertain, or the file exceeds MAX_TEXT_BYTES.
    """
    from charset_normalizer import from_bytes

    if (byte_count := path.stat().st_size) > MAX_TEXT_BYTES:
        raise InputError(
            f"The text file has {byte_count:,} bytes, more than the limit of {MAX_TEXT_BYTES:,}. "
            "Check that it is the right file.",
            code="file_too_large",
            path=path,
        )
    content = path.read_bytes()
    if match := from_bytes(content, cp_isolation=["utf_8", "utf_16", "utf_32"], threshold=9).best():
        return str(match)
    if is_ascii_sufficient:
        return content.decode("ascii", "replace")
    # Excel saves plain CSV in the system's code page, which the file does not state.
    text, *other_texts = {content.decode(name, "replace") for name in _LATIN_CODE_PAGES}
    if other_texts or not re.search(_LATIN_WORD_PATTERN, content):
        raise InputError(
            "The text encoding is not UTF-8 or UTF-16, and the file does not state which it is. "
            'Save it as "CSV UTF-8", or as an .xlsx workbook.',
            code="unknown_encoding",
            path=path,
        )
    return text


@contextmanager
def alias_as_utf8(path: Path) -> Iterator[str]:
    """Yield an absolute name of the file `path` that is valid UTF-8, as ITK and VTK require."""
    path = path.absolute()
    if not re.search("[\ud800-\udfff]", str(path)):
        yield str(path)
        return
    with tempfile.TemporaryDirectory() as directory:
        # Linking the directory also reaches the data file that a header names.
        is_valid_name = path.name.isprintable()
        link = Path(directory) / ("directory" if is_valid_name else f"file{path.suffix}")
        link.symlink_to(path.parent if is_valid_name else path)
        yield str(link / path.name if is_valid_name else link)


def parse_json(text: str) -> Any:
    """Return the JSON document in `text`. Raises DamagedFileError if it is malformed."""
    try:
        return json.loads(text)
    except (RecursionError, ValueError) as error:
        raise DamagedFileError(f"invalid JSON: {error}") from error


def get_field(
    document: object, key: str, expected_type: type | tuple[type, ...], default: Any = None
) -> Any:
    """Return `document[key]`, or `default` if there is one and the key is absent.

    Raises DamagedFileError if a required key is missing or its value is not of `expected_type`.
    """
    if not isinstance(document, Mapping) or (key not in document and default is None):
        raise DamagedFileError(f"the key {key!r} is missing")
    value = document.get(key, default)
    if not isinstance(value, expected_type):
        raise DamagedFileError(f"the value of {key!r} has the wrong type")
    return value


def check_format_version(version: int, max_version: int) -> None:
    """Raise InputError if a file's format `version` is newer than `max_version`."""
    if version > max_version:
        raise InputError(
            f"The file has format version {version}, and this program reads up to version "
            f"{max_version}. Update stomach-ssm.",
            code="unsupported_format_version",
        )


@contextmanager
def attach_error_path(path: Path) -> Iterator[None]:
    """Set `path` on an InputError that has none."""
    try:
        yield
    except InputError as error:
        error.path = error.path or path
        raise


@contextmanager
def catch_parser_errors() -> Iterator[None]:
    """Raise DamagedFileError for any failure of the enclosed third-party parser calls."""
    try:
        yield
    except (MemoryError, PermissionError):
        raise
    except Exception as error:  # These parsers do not document their exception types.
        raise DamagedFileError(str(error)) from error


@contextmanager
def catch_document_errors() -> Iterator[None]:
    """Raise DamagedFileError for malformed JSON or npz data, a missing key or a wrong type."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise DamagedFileError(f"the key {error} is missing") from error
    except _DOCUMENT_ERRORS as error:
        raise DamagedFileError(str(error)) from error


@contextmanager
def guard_file_read(
    path: Path, format_description: str, remedy: str = _DEFAULT_REMEDY
) -> Iterator[None]:
    """Raise InputError, with `path`, if the file is missing, empty, unreadable or damaged.

    `format_description` names the expected format with its article, as in "a surface mesh".
    """
    with attach_error_path(path):
        if not os.path.isfile(path):  # noqa: PTH113  Unlike Path.is_file, it never raises.
            raise InputError("There is no such file. Check the path.", code="file_not_found")
        if path.stat().st_size == 0:
            raise InputError(f"The file is empty. {remedy}", code="empty_file")
        try:
            yield
        except MemoryError as error:
            raise InputError(
                "There is not enough memory to read the file. Crop it, or free memory.",
                code="out_of_memory",
            ) from error
        except PermissionError as error:
            raise InputError(
                "There is no permission to read the file. Check its access rights.",
                code="read_permission_denied",
            ) from error
        except (DamagedFileError, OSError) as error:
            cause = " ".join(str(error).split())[:_MAX_CAUSE_LENGTH]
            raise InputError(
                f"The file is damaged or is not {format_description} ({cause}). {remedy}",
                code="damaged_file",
            ) from error


@contextmanager
def translate_read_errors(
    path: Path, format_description: str, remedy: str = _DEFAULT_REMEDY
) -> Iterator[None]:
    """Combine `guard_file_read` and `catch_document_errors`, for a JSON or npz document.

    Enclose only the decoding and `from_dict`: a TypeError there is reported as a damaged file.
    """
    with guard_file_read(path, format_description, remedy), catch_document_errors():
        yield
