"""Raters and their files: one directory per rater, with one markups file per case."""

import hashlib
import json
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..core.errors import InputError
from ..io.atomic import write_text_atomically
from ..io.read_errors import check_format_version, translate_read_errors
from .record import FORMAT_VERSION, Annotation

ANNOTATIONS_DIRECTORY_NAME = "annotations"
_PROGRESS_FILENAME = "rater.json"
_ANNOTATION_SUFFIX = ".mrk.json"
_MAX_SLUG_LENGTH = 40


@dataclass(frozen=True)
class Rater:
    """A rater's name, and the directory of their annotations."""

    name: str
    directory: Path

    @classmethod
    def from_name(cls, name: str, annotations_directory: Path) -> Self:
        """Normalize `name` and derive its directory. Raises InputError if the name is blank."""
        name = unicodedata.normalize("NFC", " ".join(name.split()))
        if not name:
            raise InputError(
                "The rater's name is empty. Enter a name, since annotations are stored per rater.",
                code="empty_rater_name",
            )
        # The slug prevents path traversal. The hash separates Ann from ann on any file system.
        slug = re.sub(r"[^A-Za-z0-9]+", "_", name)[:_MAX_SLUG_LENGTH]
        name_hash = hashlib.sha256(name.encode()).hexdigest()[:8]
        return cls(name, annotations_directory / f"{slug}-{name_hash}")

    @property
    def annotated_cases(self) -> list[str]:
        """The sorted names of the cases that have an annotation file."""
        paths = self.directory.glob(f"*{_ANNOTATION_SUFFIX}")
        return sorted(path.name.removesuffix(_ANNOTATION_SUFFIX) for path in paths)

    def read_annotation(self, case_name: str) -> Annotation:
        """Return the case's annotation, or an empty one. Raises InputError for a damaged file."""
        path = self._get_annotation_path(case_name)
        if not path.exists():
            return Annotation()
        with translate_read_errors(path, "an annotation"):
            return Annotation.from_json(path.read_text(encoding="utf-8"))

    def write_annotation(self, case_name: str, annotation: Annotation) -> None:
        """Replace the case's annotation file atomically."""
        write_text_atomically(self._get_annotation_path(case_name), annotation.to_json(self.name))

    @property
    def last_case(self) -> str:
        """The case name last given to `save_last_case`, or an empty string."""
        path = self.directory / _PROGRESS_FILENAME
        return _read_progress(path)["last_case"] if path.exists() else ""

    def save_last_case(self, case_name: str) -> None:
        """Write the progress file, by which `list_raters` also finds this rater."""
        progress = {"format_version": FORMAT_VERSION, "rater": self.name, "last_case": case_name}
        write_text_atomically(self.directory / _PROGRESS_FILENAME, json.dumps(progress, indent=2))

    def _get_annotation_path(self, case_name: str) -> Path:
        return self.directory / f"{case_name}{_ANNOTATION_SUFFIX}"


def list_raters(annotations_directory: Path) -> list[Rater]:
    """Return the raters, sorted by directory. Raises InputError for a damaged progress file."""
    paths = sorted(annotations_directory.glob(f"[!.]*/{_PROGRESS_FILENAME}"))
    return [Rater(_read_progress(path)["rater"], path.parent) for path in paths]


def select_rater(annotations_directory: Path, name: str | None) -> Rater | None:
    """Return the rater with this `name`. Without a name, return the only rater, or None.

    Raises InputError if no rater has the name, or if the selection is ambiguous.
    """
    raters = list_raters(annotations_directory)
    matches = raters
    if name is not None:
        name = Rater.from_name(name, annotations_directory).name
        matches = [rater for rater in raters if rater.name == name]
    if len(matches) > 1:
        code, contents = "ambiguous_rater", f"the annotations of {len(matches)} raters"
    elif name is not None and not matches:
        code, contents = "unknown_rater", f"no rater named {name!r}"
    else:
        return matches[0] if matches else None
    names = ", ".join(repr(rater.name) for rater in raters)
    remedy = f"Set `rater` to one of {names}." if raters else "Omit `rater`."
    raise InputError(
        f"The directory contains {contents}. {remedy}",
        code=code,
        path=annotations_directory,
        parameters=("rater",),
    )


def _read_progress(path: Path) -> dict[str, str]:
    with translate_read_errors(path, "a rater's progress"):
        progress = json.loads(path.read_text(encoding="utf-8"))
        check_format_version(progress["format_version"], FORMAT_VERSION)
        return {key: progress[key] for key in ("rater", "last_case")}
