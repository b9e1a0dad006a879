"""Finding the CT series of a directory, and selecting one of them."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ..read_errors import DamagedFileError
from .acquisitions import MIN_SLICE_COUNT, Acquisition, CtFrame, split_acquisitions
from .files import (
    CT_MODALITIES,
    catch_dicom_errors,
    get_modality,
    is_dicom_file,
    list_dicom_files,
    read_dataset,
)
from .frames import get_frame_count, get_frame_values, read_frame_geometries
from .slice_grid import has_same_pixel_steps

_MAX_LISTED_ACQUISITION_COUNT = 12
# The attributes that can distinguish acquisitions, in order of precedence, with their sequences.
_ACQUISITION_ATTRIBUTES = (
    ("FrameContentSequence", "SeriesNumber"),
    ("FrameContentSequence", "AcquisitionNumber"),
    ("FrameContentSequence", "FrameAcquisitionNumber"),
    ("FrameContentSequence", "TemporalPositionIndex"),
    ("FrameContentSequence", "TemporalPositionIdentifier"),
    ("FrameContentSequence", "StackID"),
    ("FrameContentSequence", "AcquisitionTime"),
    ("CTReconstructionSequence", "ConvolutionKernel"),
    ("PixelMeasuresSequence", "SliceThickness"),
)


def select_acquisition(
    path: Path, acquisition: int | None = None, referenced_uids: Collection[str] = ()
) -> Acquisition:
    """Return one CT acquisition of a directory tree, or that of the file `path`.

    `acquisition` is its number in the listing. Otherwise the one with the most images in
    `referenced_uids` is preferred. Raises InputError unless exactly one remains.
    """
    if not path.is_dir() and not is_dicom_file(path):
        raise InputError(
            "The file is not a CT. Give a NIfTI or NRRD file, or the directory of a DICOM series.",
            code="unsupported_ct_format",
            path=path,
        )
    by_number = _number_acquisitions(_find_acquisitions(path))
    if acquisition is not None:
        matches = [by_number[acquisition]] if acquisition in by_number else []
    else:
        scores = {
            candidate: (
                sum(frame.instance_uid in referenced_uids for frame in candidate.frames),
                candidate.frames[0].frame_of_reference_uid in referenced_uids,
                any(frame.path == path for frame in candidate.frames),
            )
            for candidate in by_number.values()
        }
        matches = [candidate for candidate in scores if scores[candidate] == max(scores.values())]
    if len(matches) == 1:
        return matches[0]
    listing = "; ".join(
        f"{number}: {candidate.format_summary()}"
        for number, candidate in list(by_number.items())[:_MAX_LISTED_ACQUISITION_COUNT]
    )
    cause = f"{len(by_number)} series or acquisitions" if matches else f"no number {acquisition}"
    raise InputError(
        f"The CT has {cause}. Set `acquisition` to one of these numbers. {listing}.",
        code="multiple_ct_series" if matches else "acquisition_not_found",
        parameters=("acquisition",),
    )


def _find_acquisitions(path: Path) -> list[Acquisition]:
    frames, errors = [], []
    for file_path in list_dicom_files(path if path.is_dir() else path.parent, path.is_dir()):
        try:
            # An unreadable file becomes a missing slice, which matters only near the stomach.
            with suppress(DamagedFileError, PermissionError), catch_dicom_errors():
                frames += _read_ct_frames(file_path)
        except InputError as error:
            errors.append(error)
    stacks = [
        stack
        for stack in _group_into_stacks(frames)
        if path.is_dir() or any(frame.path == path for frame in stack)
    ]
    acquisitions = [acquisition for stack in stacks for acquisition in split_acquisitions(stack)]
    for min_slice_count in (MIN_SLICE_COUNT, 2):
        if volumes := [each for each in acquisitions if len(each.frames) >= min_slice_count]:
            return volumes
    message = "No CT series with slice positions was found. Check the path."
    raise next(iter(errors), InputError(message, code="no_ct_series"))


def _read_ct_frames(path: Path) -> list[CtFrame]:
    dataset = read_dataset(path, is_header_only=True)
    modality = get_modality(dataset)
    is_ct = modality == "CT" or (modality in ("", *CT_MODALITIES) and "RescaleSlope" in dataset)
    if not is_ct or "Rows" not in dataset or dataset.get("SamplesPerPixel", 1) != 1:
        return []
    geometries = read_frame_geometries(dataset)
    if not geometries and get_frame_count(dataset) > 1:
        raise InputError(
            "The multi-frame CT does not state each frame's position. Export it as single slices.",
            code="missing_frame_positions",
        )
    slopes, intercepts = (
        get_frame_values(dataset, "PixelValueTransformationSequence", keyword)
        for keyword in ("RescaleSlope", "RescaleIntercept")
    )
    attributes = [get_frame_values(dataset, *attribute) for attribute in _ACQUISITION_ATTRIBUTES]
    return [
        CtFrame(
            path=path,
            frame_index=index,
            geometry=geometry,
            shape=(int(dataset.Columns), int(dataset.Rows)),
            rescale=(float(slopes[index] or 1), float(intercepts[index] or 0)),
            patient_id=str(dataset.get("PatientID", "")),
            series_uid=str(dataset.get("SeriesInstanceUID", "")),
            instance_uid=str(dataset.get("SOPInstanceUID", "")),
            frame_of_reference_uid=str(dataset.get("FrameOfReferenceUID") or ""),
            instance_number=_parse_integer(dataset, "InstanceNumber"),
            series_number=_parse_integer(dataset, "SeriesNumber"),
            acquisition_number=_parse_integer(dataset, "AcquisitionNumber"),
            acquisition_key=tuple(str(values[index]) for values in attributes),
        )
        for index, geometry in enumerate(geometries)
    ]


def _parse_integer(dataset: object, keyword: str) -> int:
    with suppress(AttributeError, TypeError, ValueError):
        return int(getattr(dataset, keyword))
    return 0


def _group_into_stacks(frames: list[CtFrame]) -> list[list[CtFrame]]:
    """Group the frames by series and pixel grid, which separates localizers from the slices."""
    instances_by_series = defaultdict(set)
    for frame in frames:
        instances_by_series[frame.series_uid].add((frame.instance_uid, frame.frame_index))
    stacks_by_key: dict[object, list[list[CtFrame]]] = defaultdict(list)
    for frame in frames:
        # Some anonymizers give each slice its own series UID.
        has_shared_uid = len(instances_by_series[frame.series_uid]) > 1
        series_key = frame.series_uid if has_shared_uid else frame.series_number
        stacks = stacks_by_key[frame.patient_id, series_key, frame.shape]
        for stack in stacks:
            if has_same_pixel_steps(stack[0].geometry.pixel_steps, frame.geometry.pixel_steps):
                stack.append(frame)
                break
        else:
            stacks.append([frame])
    return [stack for stacks in stacks_by_key.values() for stack in stacks]


def _number_acquisitions(acquisitions: list[Acquisition]) -> dict[int, Acquisition]:
    """Key them by series number or acquisition number if either is unique, or else from 1."""
    numbers = np.array(
        [(each.frames[0].series_number, each.frames[0].acquisition_number) for each in acquisitions]
    )
    order = np.lexsort(numbers.T[::-1])
    unique_columns = (
        column.tolist()
        for column in numbers[order].T[:: -1 if len(acquisitions) == 1 else 1]
        if len(set(column)) == len(column) and column.min() > 0
    )
    keys = next(unique_columns, range(1, len(order) + 1))
    return {key: acquisitions[index] for key, index in zip(keys, order, strict=True)}
