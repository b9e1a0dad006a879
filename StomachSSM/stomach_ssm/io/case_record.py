"""The stored record of a batch's case: the hashes of its input, and its results."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import Any, Self

from .atomic import compute_checksum
from .case_discovery import CaseFiles
from .dicom.files import is_dicom_file
from .dicom.segmentations import is_segmentation_object
from .filenames import BATCH_FORMAT_VERSION, CASE_RECORD_FILENAME, SEGMENTATION_FILENAME
from .read_errors import check_format_version, get_field, guard_file_read

# Landmarks, notes and tables beside a DICOM series are not part of the scan.
_SIDECAR_SUFFIXES = (".json", ".fcsv", ".csv", ".tsv", ".txt", ".xlsx", ".db", ".ini")


@dataclass(frozen=True)
class CaseRecord:
    """The content of case.json: hashes of the input's path, its content and the settings.

    `file_checksums` has the checksum of each result file, and `result_row` the case's columns of
    results.csv. `scan_hash` covers the input without its landmarks. `mask_checksum` is that of the
    saved mask, if the case was fitted to it. Format version 1 lacks these two and `is_confirmed`.
    `correction_hash` covers a reviewer's corrections, and is stored only if there are any.
    While files are being replaced, `pending_checksums` has those of the new ones.
    """

    source_hash: str
    content_hash: str
    settings_hash: str
    file_checksums: dict[str, int] = field(default_factory=dict)
    result_row: dict[str, Any] = field(default_factory=dict)
    scan_hash: str = ""
    mask_checksum: int | None = None
    is_confirmed: bool = False
    correction_hash: str = ""
    pending_checksums: dict[str, int] = field(default_factory=dict)

    @classmethod
    def from_case(
        cls,
        case: CaseFiles,
        settings_key: object = None,
        is_confirmed: bool = False,
        annotation_key: Sequence[object] = (),
    ) -> Self:
        """Return the expected record of `case`, without results. Its input files are hashed."""
        selection: list[object] = [case.label, case.segment]
        if case.acquisition is not None:
            selection.append(case.acquisition)
        scan_hash = "" if case.error_message else hash_input(case.scan_path)
        markups_hash = hash_input(case.markups_path) if case.markups_path else None
        # A mask's CT affects the findings, but a new CT must not make a correction lapse.
        if case.ct_path and not (case.is_ct_only or case.error_message):
            settings_key = [settings_key, hash_input(case.ct_path)]
        return cls(
            source_hash=compute_json_hash([str(case.scan_path.resolve()), case.name, *selection]),
            content_hash=compute_json_hash([scan_hash, markups_hash, *selection, *annotation_key]),
            settings_hash=compute_json_hash(settings_key),
            scan_hash=scan_hash,
            is_confirmed=is_confirmed,
        )

    @classmethod
    def from_directory(cls, directory: Path) -> Self | None:
        """Read case.json; None if it is absent or damaged. Raises InputError if it is too new."""
        document = read_versioned_json(directory / CASE_RECORD_FILENAME)
        try:
            record = cls.from_dict(document)
        except KeyError:
            return None
        # A run that was killed may have replaced any of its files.
        written_checksums = {
            filename: checksum
            for filename, checksum in record.pending_checksums.items()
            if (path := directory / filename).is_file()
            and compute_checksum(path.read_bytes()) == checksum
        }
        return replace(record, file_checksums=record.file_checksums | written_checksums)

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Read the contents of case.json. Raises KeyError if one of the three hashes is missing."""
        return cls(
            source_hash=document["place"],
            content_hash=document["content"],
            settings_hash=document["settings"],
            file_checksums=document.get("files", {}),
            result_row=document.get("row", {}),
            scan_hash=document.get("scan_hash", ""),
            mask_checksum=document.get("mask_checksum"),
            is_confirmed=document.get("is_confirmed", False),
            correction_hash=document.get("correction_hash", ""),
            pending_checksums=document.get("pending_files", {}),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the contents of case.json. The keys belong to its format version."""
        return {
            "format_version": BATCH_FORMAT_VERSION,
            "place": self.source_hash,
            "content": self.content_hash,
            "settings": self.settings_hash,
            "files": self.file_checksums,
            "row": self.result_row,
            "scan_hash": self.scan_hash,
            "mask_checksum": self.mask_checksum,
            "is_confirmed": self.is_confirmed,
            **({"correction_hash": self.correction_hash} if self.correction_hash else {}),
            **({"pending_files": self.pending_checksums} if self.pending_checksums else {}),
        }

    @property
    def input_hash(self) -> str:
        """A hash of everything that the case was fitted to: input, saved mask and corrections."""
        mask_checksum = self.mask_checksum or self.file_checksums.get(SEGMENTATION_FILENAME)
        return compute_json_hash([self.content_hash, mask_checksum, self.correction_hash])

    @property
    def finding_codes(self) -> tuple[str, ...]:
        """The codes of the fit's findings."""
        return tuple(self.result_row.get("findings", "").split())

    def has_same_scan(self, expected: CaseRecord) -> bool:
        """Return whether both records are of one scan's content, whatever its name."""
        if self.scan_hash:
            return self.scan_hash == expected.scan_hash
        return self.content_hash == expected.content_hash

    def to_bytes(self) -> bytes:
        """Return case.json as encoded text."""
        return json.dumps(self.to_dict()).encode()

    def is_up_to_date(self, expected: CaseRecord, directory: Path) -> bool:
        """Return whether the input and settings match `expected`, and all result files exist."""
        get_inputs = attrgetter(
            "content_hash", "settings_hash", "mask_checksum", "is_confirmed", "correction_hash"
        )
        return get_inputs(self) == get_inputs(expected) and all(
            (directory / filename).is_file() for filename in self.file_checksums
        )


def get_input_name(path: Path) -> str:
    """Return how tables show the input `path`. A DICOM file's name may identify its patient."""
    return "DICOM" if is_dicom_file(path) else path.name


def read_case_records(output_directory: Path) -> dict[str, CaseRecord]:
    """Return the readable records of a batch by directory name."""
    return {
        path.name: record
        for path in sorted(output_directory.glob("*"))
        if path.is_dir() and (record := CaseRecord.from_directory(path))
    }


def read_versioned_json(path: Path) -> dict[str, Any]:
    """Return case.json or batch.json without its version. Raises InputError if that is unusable.

    An absent or malformed file gives an empty dictionary, since its content can be recomputed.
    """
    try:
        document = dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError):
        return {}
    with guard_file_read(path, "a batch's record"):
        check_format_version(get_field(document, "format_version", int), BATCH_FORMAT_VERSION)
    del document["format_version"]
    return document


def compute_json_hash(value: object) -> str:
    """Return the hexadecimal SHA-256 of `value` serialized as JSON."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def hash_input(path: Path) -> str:
    """Return the hexadecimal SHA-256 of all files of the input at `path`."""
    digest = hashlib.sha256()
    # An unreadable input is reported later, when the case is read.
    with suppress(OSError, ValueError):
        for file_path in _list_input_files(path):
            with suppress(OSError), file_path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _list_input_files(path: Path) -> list[Path]:
    """Return all files of one input, including MetaImage data files and DICOM slices."""
    if path.suffix.lower() == ".mhd":
        filenames = re.findall(r"ElementDataFile *= *(.*\S)", path.read_text("latin-1"))
        return [path, *(path.parent / filename for filename in filenames)]
    directory = path.parent if is_dicom_file(path) and not is_segmentation_object(path) else path
    if not directory.is_dir():
        return [path]
    return [
        file_path
        for file_path in sorted(directory.rglob("[!.]*"))
        if file_path.suffix.lower() not in _SIDECAR_SUFFIXES
    ]
