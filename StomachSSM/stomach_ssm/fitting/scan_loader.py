"""Reading a `Scan` from a label map, a DICOM SEG or RTSTRUCT, or a mesh file."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..core.errors import InputError, IntensityImageError, SegmentSelectionError
from ..io.dicom.files import CT_MODALITIES, is_dicom_file, list_dicom_files, read_modality
from ..io.dicom.segmentations import (
    is_segmentation_object,
    read_segmentation_object,
    select_segmentation_object,
)
from ..io.images import is_dicom_source, is_image_file, read_ct_image, read_label_map
from ..io.markups import read_given_landmarks
from ..io.meshes import MESH_SUFFIXES, read_mesh
from ..io.read_errors import attach_error_path, match_suffix
from ..io.suffixes import SCAN_SUFFIXES
from ..scan.confirmation import UNCONFIRMED_FINDING
from ..scan.label_evidence import add_label_map_evidence
from ..scan.label_map import LabelMap, Segment
from ..scan.scan import Scan
from .label_suggestion import find_most_likely_stomach
from .mesh_units import build_scan_in_millimeters

_CANDIDATE_VOLUME_RANGE_ML = (70, 3000)
_MAX_CANDIDATE_COUNT = 40


def read_scan(
    path: Path | str,
    *,
    label: int | None = None,
    segment: str | None = None,
    landmarks: Path | str | None = None,
    confirmed: bool = False,
    operated: bool = False,
    accept_proposals: bool = False,
    ct: Path | str | None = None,
    acquisition: int | None = None,
    enforce_landmarks: bool = False,
    oesophagus_label: int | None = None,
    duodenum_label: int | None = None,
    liver_label: int | None = None,
) -> Scan:
    """Read a label map, a DICOM SEG or RTSTRUCT, or a mesh, and optionally a `landmarks` file.

    `label` or `segment` selects the stomach in a label map. `confirmed` states that the user has
    inspected a flagged segmentation, and `operated` applies `Scan.as_operated`. `accept_proposals`
    treats the unmoved proposals of an earlier fit as given landmarks. `ct` is the CT that
    was segmented, and `acquisition` selects within it as in `read_ct`. The CT and the
    neighbors, by label or else by name, are evidence of what is wrong with the segmentation.
    `enforce_landmarks` uses the landmarks even where they contradict the shape.
    Raises InputError if a file cannot be read, or does not identify one stomach.
    """
    path = Path(path)
    given_landmarks, landmark_findings = (
        read_given_landmarks(Path(landmarks), accept_proposals) if landmarks else ({}, ())
    )
    with attach_error_path(path):
        if match_suffix(path, MESH_SUFFIXES) and not is_image_file(path):
            if label is not None:
                raise InputError(
                    "A mesh has no labels. Omit `label`, or select an object with `segment`.",
                    code="mesh_has_no_segments",
                    parameters=("label", "segment"),
                )
            mesh = read_mesh(path, segment)
            scan, given_landmarks = build_scan_in_millimeters(mesh, given_landmarks, operated)
        else:
            label_map = read_segmentation(path, Path(ct) if ct else None, acquisition, segment)
            neighbors = {
                "oesophagus": oesophagus_label,
                "duodenum": duodenum_label,
                "liver": liver_label,
            }
            scan = _extract_stomach(label_map, label, segment, neighbors)
    if ct:
        image = read_ct_image(ct, acquisition, segmentation=path)
        scan = scan.with_ct(image.voxels, image.affine)
    if operated:
        scan = scan.as_operated()
    findings = list(scan.findings)
    if confirmed:
        findings = [finding for finding in findings if finding.code != UNCONFIRMED_FINDING.code]
    scan = scan.with_landmarks(given_landmarks, enforce_landmarks)
    return replace(scan, findings=(*findings, *landmark_findings))


def read_segmentation(
    path: Path,
    ct_path: Path | None = None,
    acquisition: int | None = None,
    segment: str | None = None,
) -> LabelMap:
    """Read an image file, a SEG or RTSTRUCT, or the one such object in a directory.

    Raises IntensityImageError for a CT, and InputError for anything else that is no label map.
    """
    if is_image_file(path):
        return read_label_map(path)
    if not os.access(path, os.F_OK):
        raise InputError("There is no such file. Check the path.", code="file_not_found")
    dicom_paths = list_dicom_files(path) if path.is_dir() else [path] * is_dicom_file(path)
    if not dicom_paths:
        raise InputError(
            "This is not a label map or a mesh. Provide a DICOM SEG or RTSTRUCT, or a file ending "
            f"in {', '.join(SCAN_SUFFIXES)}.",
            code="unsupported_scan_format",
        )
    if object_paths := list(filter(is_segmentation_object, dicom_paths)):
        dicom_ct_path = ct_path if ct_path and is_dicom_source(ct_path) else None
        object_path = select_segmentation_object(object_paths)
        return read_segmentation_object(object_path, dicom_ct_path, acquisition, segment)
    if any(read_modality(each) in (*CT_MODALITIES, "MR") for each in dicom_paths):
        raise IntensityImageError(
            "This is a DICOM image, not a SEG or RTSTRUCT. Segment the stomach first.",
            code="intensity_image",
        )
    raise InputError(
        "This DICOM object is not a SEG, an RTSTRUCT or a CT. Provide one of those.",
        code="unsupported_dicom_object",
    )


def _extract_stomach(
    label_map: LabelMap,
    label: int | None,
    segment_name: str | None,
    neighbors: dict[str, int | None],
) -> Scan:
    try:
        segment = label_map.select_stomach_segment(label, segment_name)
    except SegmentSelectionError as error:
        if not (suggestion := suggest_stomach_segment(label_map)):
            raise
        raise SegmentSelectionError(
            f"{error.message} By its shape, the stomach is most likely {suggestion}.",
            code=error.code,
            parameters=error.parameters,
        ) from error
    return add_label_map_evidence(label_map.extract_scan(segment), label_map, segment, neighbors)


def suggest_stomach_segment(label_map: LabelMap) -> Segment | None:
    """Return the segment whose shape is most probably a stomach, or None if none is."""
    min_volume_ml, max_volume_ml = _CANDIDATE_VOLUME_RANGE_ML
    candidates = [
        segment
        for segment in label_map.segments
        if min_volume_ml < label_map.compute_volume_ml(segment) < max_volume_ml
    ]
    scans = {}
    for segment in candidates[:_MAX_CANDIDATE_COUNT]:
        with suppress(InputError):
            scans[segment] = label_map.extract_scan(segment)
    return find_most_likely_stomach(scans)
