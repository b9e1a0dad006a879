"""Recognizing, listing, opening and saving DICOM files."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from ...core.errors import InputError
from ..read_errors import DamagedFileError

MAX_FILE_COUNT = 20_000
# Converters and anonymizers give a CT one of the generic modalities.
CT_MODALITIES = ("CT", "OT", "SC")
SEGMENTATION_MODALITIES = ("SEG", "RTSTRUCT")
_PREAMBLE_BYTES, _MAGIC = 128, b"DICM"
# Without a preamble, a file starts with one of the first elements of group 0002 or 0008.
_FIRST_TAG_PATTERN = re.compile(rb"[\x02\x08]\x00[\x00-\x20]\x00([A-Z]{2}|..\x00\x00)", re.DOTALL)
_MODALITY_TAG = 0x00080060
_MODALITIES_BY_SOP_CLASS = {
    "1.2.840.10008.5.1.4.1.1.2": "CT",
    "1.2.840.10008.5.1.4.1.1.2.1": "CT",
    "1.2.840.10008.5.1.4.1.1.2.2": "CT",
    "1.2.840.10008.5.1.4.1.1.66.4": "SEG",
    "1.2.840.10008.5.1.4.1.1.66.7": "SEG",
    "1.2.840.10008.5.1.4.1.1.481.3": "RTSTRUCT",
}


def is_dicom_file(path: Path) -> bool:
    """Return whether `path` is a readable file that starts as DICOM does."""
    if not os.path.isfile(path):  # noqa: PTH113  Unlike Path.is_file, it never raises.
        return False
    try:
        with path.open("rb") as file:
            prefix = file.read(_PREAMBLE_BYTES + len(_MAGIC))
    except OSError:
        return False
    return prefix[_PREAMBLE_BYTES:] == _MAGIC or bool(_FIRST_TAG_PATTERN.match(prefix))


def list_dicom_files(directory: Path, is_recursive: bool = True) -> list[Path]:
    """Return the sorted DICOM files. Raises InputError above `MAX_FILE_COUNT` entries."""
    entries = directory.rglob("[!.]*") if is_recursive else directory.glob("[!.]*")
    paths = list(islice(entries, MAX_FILE_COUNT + 1))
    if len(paths) > MAX_FILE_COUNT:
        raise InputError(
            f"The directory contains more than {MAX_FILE_COUNT:,} files. Give the directory of "
            "one series.",
            code="too_many_files",
        )
    return sorted(filter(is_dicom_file, paths))


def read_modality(path: Path) -> str:
    """Return the modality from the first elements of a file, or "" if they are unreadable."""
    from pydicom.filereader import read_partial  # Slow to import.

    with suppress(DamagedFileError, OSError), catch_dicom_errors(), path.open("rb") as file:
        return get_modality(read_partial(file, lambda tag, *_: tag > _MODALITY_TAG, force=True))
    return ""


def read_dataset(path: Path, is_header_only: bool = False) -> Any:
    """Return a pydicom dataset. Values are parsed lazily: use it inside `catch_dicom_errors`."""
    import pydicom

    return pydicom.dcmread(path, stop_before_pixels=is_header_only, force=True)


def write_dataset(dataset: Any, transfer_syntax: str, target: Path | BinaryIO) -> None:
    """Write `dataset` with a preamble and file meta information, in little endian order."""
    import pydicom

    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = transfer_syntax
    if pydicom.__version__.startswith("2."):
        dataset.is_little_endian = True
        dataset.is_implicit_VR = transfer_syntax == pydicom.uid.ImplicitVRLittleEndian
        dataset.save_as(target, write_like_original=False)
    else:
        dataset.save_as(target, enforce_file_format=True)


def get_modality(dataset: Any) -> str:
    """Return the modality. Anonymizers replace the SOP class or the modality, seldom both."""
    modality = _MODALITIES_BY_SOP_CLASS.get(dataset.get("SOPClassUID"))
    return modality or str(dataset.get("Modality") or "").upper()


def get_first_item(dataset: Any, sequence: str) -> Any:
    """Return the first item of a sequence, or {} if it is absent or empty."""
    return next(iter(dataset.get(sequence) or ()), {})


@contextmanager
def catch_dicom_errors() -> Iterator[None]:
    """Raise DamagedFileError for a pydicom failure. Its errors and warnings quote values."""
    with warnings.catch_warnings(action="ignore"):
        try:
            yield
        except (DamagedFileError, InputError, MemoryError, PermissionError):
            raise
        except Exception as error:  # pydicom does not document its exception types.
            raise DamagedFileError("an attribute is missing, truncated or malformed") from error
