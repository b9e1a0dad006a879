"""Grouping the files of a directory into cases."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..core.errors import InputError
from .images import IMAGE_SUFFIXES
from .markups import MARKUPS_SUFFIXES
from .read_errors import match_suffix
from .suffixes import SCAN_SUFFIXES


@dataclass(frozen=True)
class CaseFiles:
    """The input files of one case, and the selection of its stomach.

    `error_message` is set if the case is unusable. `extra_columns` are the cells of a case table
    that have no role.
    """

    name: str
    scan_path: Path
    markups_path: Path | None = None
    ct_path: Path | None = None
    label: int | None = None
    segment: str | None = None
    error_message: str = ""
    extra_columns: Mapping[str, str] = field(default_factory=dict)
    acquisition: int | None = None

    @property
    def is_ct_only(self) -> bool:
        """Whether the case has a CT but no segmentation."""
        return self.scan_path == self.ct_path


def list_segmented_cases(directory: Path) -> list[CaseFiles]:
    """Return the segmented cases of a flat directory.

    Raises InputError if there is none, if two have the same name, or if one is unusable.
    """
    cases = [case for case in list_directory_cases(directory) if not case.is_ct_only]
    if not cases:
        raise InputError(
            f"The directory contains no scan. Scan files end in {', '.join(SCAN_SUFFIXES)}.",
            code="no_scans",
            path=directory,
        )
    for name, file_count in Counter(case.name for case in cases).items():
        if file_count > 1:
            raise InputError(
                f"The directory contains {file_count} scans named {name}. Keep one.",
                code="duplicate_case_name",
                path=directory,
            )
    for case in cases:
        if case.error_message:
            raise InputError(case.error_message, code="invalid_case", path=directory)
    return cases


def list_directory_cases(directory: Path) -> list[CaseFiles]:
    """Return the cases of a flat directory. Raises InputError if it does not exist.

    The scan `a` or `a_stomach` is paired with the landmarks `a` or `a_landmarks`, and with the CT
    `a_ct`. An unpaired CT is a separate case.
    """
    if not directory.is_dir():
        raise InputError(
            "There is no such directory. Give a directory of scans.",
            code="directory_not_found",
            path=directory,
        )
    files = list_files_with_suffix(directory, SCAN_SUFFIXES)
    ct_paths = {stem[: -len("_ct")]: path for stem, path in files if is_ct_file(stem, path)}
    scans = [(stem, path) for stem, path in files if not is_ct_file(stem, path)]
    paired_names = {key for name, _ in scans for key in (name, _get_patient_name(name))}
    scans += [
        (name or "ct", path)
        for name, path in ct_paths.items()
        if name not in paired_names and (name or not scans)
    ]
    scan_counts = Counter(_get_patient_name(name) for name, _ in scans)
    markups_by_case = group_markups_by_case(directory)
    cases = []
    for name, path in scans:
        patient_name = _get_patient_name(name)
        is_ct = path in ct_paths.values()
        ct_path = path if is_ct else ct_paths.get(name) or ct_paths.get(patient_name)
        markups_paths = markups_by_case.get(name.casefold(), [])
        if not markups_paths and scan_counts[patient_name] == 1:
            markups_paths = markups_by_case.get(patient_name.casefold(), [])
        cases.append(attach_markups(CaseFiles(name, path, ct_path=ct_path), markups_paths))
    return cases


def attach_markups(case: CaseFiles, candidates: list[Path]) -> CaseFiles:
    """Return `case` with the only candidate as `markups_path`; several set `error_message`."""
    if len(candidates) > 1:
        filenames = " and ".join(path.name for path in candidates[:2])
        return replace(
            case, error_message=f"Both {filenames} could be the landmarks of this case. Keep one."
        )
    return replace(case, markups_path=next(iter(candidates), None))


def group_markups_by_case(directory: Path) -> dict[str, list[Path]]:
    """Return the markups files of `directory`, keyed by the casefolded case name."""
    paths_by_case: dict[str, list[Path]] = {}
    for stem, path in list_files_with_suffix(directory, MARKUPS_SUFFIXES):
        case_name = re.sub(r"[ _.-]landmarks$", "", stem.casefold())
        paths_by_case.setdefault(case_name, []).append(path)
    return paths_by_case


def find_unpaired_markups(directory: Path, cases: list[CaseFiles]) -> list[Path]:
    """Return the markups files of `directory` that none of `cases` uses."""
    paired_paths = {case.markups_path for case in cases}
    files = list_files_with_suffix(directory, MARKUPS_SUFFIXES)
    return [path for _, path in files if path not in paired_paths]


def list_files_with_suffix(directory: Path, suffixes: tuple[str, ...]) -> list[tuple[str, Path]]:
    """Return the (stem, path) of each non-hidden file with one of `suffixes`, sorted by path."""
    return [
        (path.name[: -len(suffix)], path)
        for path in sorted(directory.iterdir())
        if not path.name.startswith(".")
        and (suffix := match_suffix(path, suffixes))
        and not path.is_dir()
    ]


def is_ct_file(stem: str, path: Path) -> bool:
    """Return whether `path` is an image whose `stem` is `ct` or ends in `_ct`."""
    is_image = match_suffix(path, IMAGE_SUFFIXES) not in (None, ".seg.nrrd")
    return is_image and stem.lower().rpartition("_")[2] == "ct"


def _get_patient_name(case_name: str) -> str:
    """Strip a final `_word`. A final number is part of the patient's name."""
    prefix, _, last_token = case_name.rpartition("_")
    return prefix if prefix and last_token.isalpha() else case_name
