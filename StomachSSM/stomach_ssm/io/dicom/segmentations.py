"""Finding and reading SEG and RTSTRUCT files."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...scan.label_map import LabelMap, is_stomach_name
from ..read_errors import DamagedFileError, attach_error_path, guard_file_read
from .acquisitions import Acquisition
from .files import (
    SEGMENTATION_MODALITIES,
    catch_dicom_errors,
    get_modality,
    read_dataset,
    read_modality,
)
from .rtstruct import convert_rtstruct, read_structure_names
from .seg import convert_seg, read_segment_names
from .series import select_acquisition

_FORMAT_DESCRIPTION = "a DICOM SEG or RTSTRUCT"


def is_segmentation_object(path: Path) -> bool:
    """Return whether the DICOM file `path` is a SEG or an RTSTRUCT."""
    return read_modality(path) in SEGMENTATION_MODALITIES


def has_stomach_segment(path: Path) -> bool:
    """Return whether a SEG or RTSTRUCT is readable and identifies a segment as the stomach."""
    with suppress(DamagedFileError, OSError), catch_dicom_errors():
        dataset = read_dataset(path, is_header_only=True)
        read_names = read_segment_names if get_modality(dataset) == "SEG" else read_structure_names
        return any(is_stomach_name(*entry) for entry in read_names(dataset).values())
    return False


def select_segmentation_object(paths: list[Path]) -> Path:
    """Return the only one of `paths`, or the only one with a stomach. Raises InputError if none."""
    matches = paths if len(paths) == 1 else list(filter(has_stomach_segment, paths))
    if len(matches) != 1:
        raise InputError(
            f"The directory has {len(paths)} SEG or RTSTRUCT files, and {len(matches)} of them "
            "name a stomach. Give the path of one file; for a batch, list it in a table.",
            code="multiple_segmentation_objects",
        )
    return matches[0]


def read_segmentation_object(
    path: Path,
    ct_path: Path | None = None,
    acquisition: int | None = None,
    segment: str | None = None,
) -> LabelMap:
    """Read all segments of a SEG or RTSTRUCT, with the slices of the DICOM series `ct_path`.

    `segment` names the structure whose planes define the grid of an RTSTRUCT without a CT.
    Raises InputError if a file is damaged, or if the CT has another frame of reference.
    """
    with guard_file_read(path, _FORMAT_DESCRIPTION), catch_dicom_errors():
        dataset = read_dataset(path)
        ct = _select_source(dataset, ct_path, acquisition) if ct_path else None
        if get_modality(dataset) == "SEG":
            label_map = convert_seg(dataset, ct)
        else:
            label_map = convert_rtstruct(dataset, ct, segment)
    return replace(label_map, slice_gaps=ct.gaps) if ct else label_map


def select_source_acquisition(path: Path, ct_path: Path, acquisition: int | None) -> Acquisition:
    """Return the acquisition in `ct_path` that the SEG or RTSTRUCT `path` was drawn on."""
    with guard_file_read(path, _FORMAT_DESCRIPTION), catch_dicom_errors():
        return _select_source(read_dataset(path, is_header_only=True), ct_path, acquisition)


def _select_source(dataset: Any, ct_path: Path, acquisition: int | None) -> Acquisition:
    frames_of_reference = dataset.get("ReferencedFrameOfReferenceSequence") or ()
    frame_uids = {item.get("FrameOfReferenceUID") for item in (dataset, *frames_of_reference)}
    frame_uids -= {None, ""}
    instance_uids = {
        element.value
        for item in (*(dataset.get("ReferencedSeriesSequence") or ()), *frames_of_reference)
        for element in item.iterall()
        if element.keyword == "ReferencedSOPInstanceUID"
    }
    with attach_error_path(ct_path):
        ct = select_acquisition(ct_path, acquisition, frame_uids | instance_uids)
    ct_frame_uids = {frame.frame_of_reference_uid for frame in ct.frames} - {""}
    is_referenced = any(frame.instance_uid in instance_uids for frame in ct.frames)
    if frame_uids and len(ct_frame_uids) == 1 and not (is_referenced or frame_uids & ct_frame_uids):
        raise InputError(
            "The segmentation was not drawn on this CT: it references none of its images, and "
            "has another frame of reference. Set `ct` to its series, or omit it.",
            code="ct_mismatch",
            parameters=("ct",),
        )
    return ct
