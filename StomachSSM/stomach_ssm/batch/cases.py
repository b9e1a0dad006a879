"""Discovering the cases of a batch."""

from __future__ import annotations

import os
from dataclasses import replace
from itertools import chain
from pathlib import Path

from ..core.errors import InputError
from ..io.case_discovery import (
    CaseFiles,
    attach_markups,
    group_markups_by_case,
    is_ct_file,
    list_directory_cases,
    list_files_with_suffix,
)
from ..io.case_table import read_case_table
from ..io.dicom.files import CT_MODALITIES, SEGMENTATION_MODALITIES, list_dicom_files, read_modality
from ..io.dicom.segmentations import has_stomach_segment, select_segmentation_object
from ..io.filenames import BATCH_MARKER_FILENAME, DATASET_METADATA_FILENAME, RESULT_FILENAMES
from ..io.images import IMAGE_SUFFIXES
from ..io.label_names import NNUNET_LABEL_DIRECTORIES
from ..io.markups import MARKUPS_SUFFIXES
from ..io.read_errors import match_suffix
from ..io.suffixes import SCAN_SUFFIXES
from ..io.tables import TABLE_SUFFIXES
from ..scan.label_map import is_stomach_name


def discover_cases(source: Path) -> list[CaseFiles]:
    """Return the rows of a table, or a directory's scans followed by one case per subdirectory.

    Raises InputError if `source` is neither, is unreadable, or has no case.
    """
    if not source.is_dir():
        if not match_suffix(source, TABLE_SUFFIXES):
            raise InputError(
                "This is neither a directory nor a CSV or .xlsx table. Give one of those.",
                code="unsupported_batch_source",
                path=source,
            )
        return read_case_table(source)
    try:
        cases = _discover_directory_cases(source)
    except PermissionError as error:
        raise InputError(
            "There is no permission to read the directory. Check its access rights.",
            code="read_permission_denied",
            path=source,
        ) from error
    if not cases:
        raise InputError(
            "Neither the directory nor its subdirectories contain a scan. "
            f"Scans are DICOM, or files that end in {', '.join(SCAN_SUFFIXES)}.",
            code="no_scans",
            path=source,
        )
    return cases


def _discover_directory_cases(directory: Path) -> list[CaseFiles]:
    # With one file per organ, `directory` is itself a patient's directory.
    if {"stomach", "liver"} <= {stem.casefold() for stem, _ in _list_patient_scans(directory)}:
        case = _discover_patient_case(directory, [])
        return [case] if case else []
    if cases := _list_nnunet_cases(directory):
        return cases
    cases = list_directory_cases(directory) + _list_dicom_object_cases(directory)
    if not (directory / DATASET_METADATA_FILENAME).exists():
        markups_by_case = group_markups_by_case(directory)
        for subdirectory in _list_subdirectories(directory):
            sibling_markups = markups_by_case.get(subdirectory.name.casefold(), [])
            if case := _discover_patient_case(subdirectory, sibling_markups):
                cases.append(case)
    return cases


def _discover_patient_case(directory: Path, sibling_markups: list[Path]) -> CaseFiles | None:
    """Return the case in a patient's `directory`, or None if it contains no scan."""
    name = directory.absolute().name
    try:
        files = _list_patient_scans(directory)
    except PermissionError:
        message = "There is no permission to read the case's directory. Check its access rights."
        return CaseFiles(name, directory, error_message=message)
    ct_path = next((path for stem, path in files if is_ct_file(stem, path)), None)
    masks = [(stem, path) for stem, path in files if not is_ct_file(stem, path)]
    stomach_paths = [
        path for stem, path in masks if is_stomach_name(stem.rpartition(f"{name}_")[2])
    ]
    candidates = stomach_paths or [path for _, path in masks]
    markups_paths = [path for _, path in _list_input_files(directory, MARKUPS_SUFFIXES)]
    markups_paths += sibling_markups
    if not candidates:
        try:
            object_path, dicom_ct_path = _find_dicom_inputs(directory, bool(markups_paths))
        except InputError as error:
            return CaseFiles(name, directory, error_message=error.message)
        ct_path = ct_path or dicom_ct_path
        if object_path:
            return attach_markups(CaseFiles(name, object_path, ct_path=ct_path), markups_paths)
        if not ct_path:
            if not _has_nested_images(directory):
                return None
            message = (
                "The case's scans are in a nested directory. Move them up, or list the cases in a "
                "table."
            )
            return CaseFiles(name, directory, error_message=message)
        candidates = [ct_path]
    if len(candidates) != 1:
        message = (
            f"The case's directory has {len(stomach_paths)} files named stomach, among "
            f"{len(files)} scans. Name exactly one file stomach, or list the cases in a table."
        )
        return CaseFiles(name, directory, error_message=message)
    case = CaseFiles(name, candidates[0], ct_path=ct_path)
    return attach_markups(case, markups_paths)


def _find_dicom_inputs(directory: Path, has_landmarks: bool) -> tuple[Path | None, Path | None]:
    """Return the SEG or RTSTRUCT in a patient's directory tree, and `directory` if it has a CT."""
    modalities = {path: read_modality(path) for path in list_dicom_files(directory)}
    ct_path = None if set(CT_MODALITIES).isdisjoint(modalities.values()) else directory
    object_paths = [path for path in modalities if modalities[path] in SEGMENTATION_MODALITIES]
    # With landmarks, a CT whose objects hold only other organs is meant to be segmented.
    if ct_path and has_landmarks:
        object_paths = list(filter(has_stomach_segment, object_paths))
    return select_segmentation_object(object_paths) if object_paths else None, ct_path


def _list_dicom_object_cases(directory: Path) -> list[CaseFiles]:
    """Return a case for each SEG or RTSTRUCT directly in `directory`, or for its one patient."""
    modalities = {path: read_modality(path) for path in list_dicom_files(directory, False)}
    if "CT" in modalities.values() and not list_directory_cases(directory):
        return [case] if (case := _discover_patient_case(directory, [])) else []
    markups_by_case = group_markups_by_case(directory)
    return [
        attach_markups(CaseFiles(path.stem, path), markups_by_case.get(path.stem.casefold(), []))
        for path, modality in modalities.items()
        if modality in SEGMENTATION_MODALITIES
    ]


def _list_nnunet_cases(directory: Path) -> list[CaseFiles]:
    """Return the label maps of an nnU-Net or Decathlon data set, each with its first channel."""
    cases = []
    for name in NNUNET_LABEL_DIRECTORIES:
        if (directory / name).is_dir():
            image_directory = directory / name.replace("labels", "images")
            has_images = image_directory.is_dir()
            images = dict(
                list_files_with_suffix(image_directory, IMAGE_SUFFIXES) if has_images else ()
            )
            cases += [
                replace(case, ct_path=images.get(f"{case.name}_0000", images.get(case.name)))
                for case in list_directory_cases(directory / name)
            ]
    return cases


def _has_nested_images(directory: Path) -> bool:
    nested_paths = chain(directory.glob("*/*"), directory.glob("*/*/*"))
    return any(match_suffix(path, IMAGE_SUFFIXES) for path in nested_paths)


def _list_patient_scans(directory: Path) -> list[tuple[str, Path]]:
    """List `directory` and its `segmentations` subdirectory; TotalSegmentator writes to either."""
    scans = _list_input_files(directory, SCAN_SUFFIXES)
    for subdirectory in _list_subdirectories(directory):
        if subdirectory.name.casefold() == "segmentations":
            scans += _list_input_files(subdirectory, SCAN_SUFFIXES)
    return scans


def _list_input_files(directory: Path, suffixes: tuple[str, ...]) -> list[tuple[str, Path]]:
    """Return (stem, path) pairs, excluding the results of a previous fit."""
    excluded_names = RESULT_FILENAMES if os.access(directory / "fit.json", os.F_OK) else ()
    files = list_files_with_suffix(directory, suffixes)
    return [(stem, path) for stem, path in files if path.name not in excluded_names]


def _list_subdirectories(directory: Path) -> list[Path]:
    """Return the subdirectories, excluding hidden ones and the output of a batch."""
    return [
        path
        for path in sorted(directory.glob("[!.]*"))
        if path.is_dir() and not os.access(path / BATCH_MARKER_FILENAME, os.F_OK)
    ]
