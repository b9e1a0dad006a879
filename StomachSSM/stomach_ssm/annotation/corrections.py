"""A reviewer's corrected stomach and landmarks, which are saved in the case's directory."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ..io.atomic import back_up_if_modified, write_bytes_atomically
from ..io.case_discovery import CaseFiles, list_files_with_suffix
from ..io.markups import MARKUPS_SUFFIXES
from ..io.suffixes import SCAN_SUFFIXES

CORRECTION_STEM = "corrected"


def list_corrections(directory: Path, suffixes: tuple[str, ...] = ()) -> list[Path]:
    """Return the corrections in a case's `directory`: those with `suffixes`, or else all."""
    if not directory.is_dir():
        return []
    files = list_files_with_suffix(directory, suffixes or (*SCAN_SUFFIXES, *MARKUPS_SUFFIXES))
    return [path.absolute() for stem, path in files if stem == CORRECTION_STEM]


def write_corrections(files: Mapping[str, bytes], directory: Path) -> None:
    """Save `files` by name, and keep a copy of each one replaced. Raises InputError on failure."""
    for filename, content in files.items():
        back_up_if_modified(directory / filename, None)
        write_bytes_atomically(directory / filename, content)


def apply_corrections(case: CaseFiles, directory: Path) -> CaseFiles:
    """Return `case` with the corrections in `directory` in place of its own files."""
    scan_paths, markups_paths = (
        list_corrections(directory, suffixes) for suffixes in (SCAN_SUFFIXES, MARKUPS_SUFFIXES)
    )
    for paths in (scan_paths, markups_paths):
        if len(paths) > 1:
            message = f"The case has both {paths[0].name} and {paths[1].name}. Keep one."
            return replace(case, error_message=message)
    if scan_paths:
        case = replace(case, scan_path=scan_paths[0], label=None, segment=None)
    return replace(case, markups_path=markups_paths[0]) if markups_paths else case
