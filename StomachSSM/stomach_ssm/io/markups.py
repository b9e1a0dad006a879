"""Reading and writing landmarks and curves in Slicer's markups formats."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.findings import Finding
from ..core.landmarks import LANDMARK_LABELS, Landmarks, parse_landmark_label
from .coordinates import LPS_TO_RAS, convert_to_lps, get_to_ras_matrix
from .read_errors import (
    DamagedFileError,
    get_field,
    guard_file_read,
    match_suffix,
    parse_json,
    read_text_file,
)
from .tables import DELIMITERS, parse_csv_rows

MARKUPS_SUFFIXES = (".mrk.json", ".fcsv")
ORIGIN_GIVEN, ORIGIN_PROPOSED = "given", "proposed"
_SCHEMA_URL = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/"
    "Resources/Schema/markups-schema-v1.0.3.json#"
)
_MM_PER_UNIT = {"mm": 1.0, "um": 0.001}
_FCSV_COORDINATE_SYSTEMS = {"0": "RAS", "1": "LPS"}
# Slicer writes the status column, although the header does not list it.
_FCSV_LABEL_COLUMN, _FCSV_DESCRIPTION_COLUMN, _FCSV_STATUS_COLUMN = 11, 12, 14
_FCSV_STATUS_DEFINED = "2"
_PROPOSAL_ID_PREFIX = "proposed at "
# A smaller displacement is an accidental drag, not a correction.
_MIN_CORRECTION_MM = 0.5
_MAX_LISTED_NAME_COUNT = 8


class ControlPoint(NamedTuple):
    """A placed point of a markups file, with its (3,) position in RAS mm."""

    name: str
    position: FloatArray
    description: str


def read_markups(
    path: Path, include_proposals: bool = True
) -> tuple[Landmarks, tuple[Finding, ...]]:
    """Return the placed points that have a landmark's name, in RAS mm, and a note on the others.

    Raises InputError if the file is damaged, a landmark is duplicated, or no name is recognized.
    """
    with guard_file_read(path, "a Slicer markups file"):
        points = read_control_points(path)
        if not points:
            message = "The landmarks file has no placed point."
            return {}, (Finding("unknown_landmarks", "note", message),)
        landmarks: dict[str, FloatArray] = {}
        unknown_names = []
        for point in points:
            label = parse_landmark_label(point.name)
            if label in landmarks and has_moved(point.position, landmarks[label]):
                raise InputError(
                    f"The file has two points for {label}. Delete one.", code="duplicate_landmark"
                )
            if label is None:
                unknown_names.append(repr(point.name))
            elif include_proposals or point.description != ORIGIN_PROPOSED:
                landmarks[label] = point.position
        if not unknown_names:
            return landmarks, ()
        details = (
            f"{', '.join(unknown_names[:_MAX_LISTED_NAME_COUNT])}. "
            f"Landmarks are named {', '.join(LANDMARK_LABELS)}."
        )
        if len(unknown_names) == len(points):
            raise InputError(
                f"No point has a landmark's name. Rename {details}", code="no_landmark_names"
            )
        return landmarks, (Finding("unknown_landmarks", "note", f"Not used: {details}"),)


def read_given_landmarks(
    path: Path, accept_proposals: bool = False
) -> tuple[Landmarks, tuple[Finding, ...]]:
    """Like `read_markups`, without the proposals that were neither moved nor accepted."""
    all_landmarks, findings = read_markups(path)
    if accept_proposals:
        return all_landmarks, findings
    given_landmarks = read_markups(path, include_proposals=False)[0]
    if proposed_labels := [label for label in all_landmarks if label not in given_landmarks]:
        message = (
            f"The landmarks file contains earlier proposals for {', '.join(proposed_labels)}, "
            "which were neither moved nor accepted. They were proposed again."
        )
        findings += (Finding("unaccepted_proposals", "note", message),)
    return given_landmarks, findings


def read_control_points(path: Path) -> list[ControlPoint]:
    """Return the placed points of a .mrk.json or .fcsv file. Call it inside `guard_file_read`.

    Raises InputError for another suffix or a non-finite position, and DamagedFileError.
    """
    if not (suffix := match_suffix(path, (".json", ".fcsv"))):
        raise InputError(
            f"Points must be saved as {' or '.join(MARKUPS_SUFFIXES)}.",
            code="unsupported_markups_format",
            path=path,
        )
    parse_points = _parse_fcsv_control_points if suffix == ".fcsv" else parse_json_control_points
    points = list(parse_points(read_text_file(path, is_ascii_sufficient=True)))
    for point in points:
        if not np.isfinite(point.position).all():
            raise InputError(
                f"The position of {point.name!r} is not three finite numbers. Place it again.",
                code="invalid_point_position",
                path=path,
            )
    return points


def serialize_landmarks(landmarks: Landmarks, given_labels: Collection[str]) -> str:
    """Return .mrk.json text for RAS `landmarks`. Those not in `given_labels` are proposals."""
    origins = {
        label: ORIGIN_GIVEN if label in given_labels else ORIGIN_PROPOSED for label in landmarks
    }
    return json.dumps(build_markups_document(landmarks, origins), indent=2)


def build_markups_document(landmarks: Landmarks, origins: Mapping[str, str]) -> dict[str, Any]:
    """Return a .mrk.json document for RAS `landmarks`.

    Each point's origin is stored as its description, which Slicer displays and preserves.
    """
    points = [
        {
            "id": _format_proposal_id(position)
            if origins[label] == ORIGIN_PROPOSED
            else str(index),
            "label": label,
            "description": origins[label],
            "position": convert_to_lps(position).tolist(),
            "positionStatus": "defined",
        }
        for index, (label, position) in enumerate(landmarks.items(), start=1)
    ]
    markup = {
        "type": "Fiducial",
        "coordinateSystem": "LPS",
        "coordinateUnits": "mm",
        "controlPoints": points,
    }
    return {"@schema": _SCHEMA_URL, "markups": [markup]}


def serialize_curves(curves: Mapping[str, FloatArray], is_closed: bool = False) -> str:
    """Return .mrk.json text for named (N, 3) polylines in RAS mm."""
    markups = [
        {
            "type": "ClosedCurve" if is_closed else "Curve",
            "name": name,
            "coordinateSystem": "LPS",
            "coordinateUnits": "mm",
            "locked": True,
            "controlPoints": [
                {"label": f"{name}-{index}", "position": position}
                for index, position in enumerate(convert_to_lps(points).round(3).tolist(), 1)
            ],
            "display": {"glyphScale": 0.6, "pointLabelsVisibility": False, "lineThickness": 1.0},
        }
        for name, points in curves.items()
    ]
    return json.dumps({"@schema": _SCHEMA_URL, "markups": markups})


def parse_json_control_points(text: str) -> Iterator[ControlPoint]:
    """Yield the placed points of .mrk.json `text`. Raises DamagedFileError if it is malformed."""
    for markup in get_field(parse_json(text), "markups", list):
        to_ras = get_to_ras_matrix(get_field(markup, "coordinateSystem", str, "LPS"))
        matrix = _get_mm_per_unit(markup) * to_ras[:3, :3]
        for point in get_field(markup, "controlPoints", list, []):
            status = get_field(point, "positionStatus", str, "defined")
            if status == "defined" and "position" in point:
                yield _make_control_point(
                    get_field(point, "label", str, ""),
                    matrix @ _parse_position(get_field(point, "position", list)),
                    point.get("description", ""),
                    point.get("id", ""),
                )


def parse_proposal_position(point_id: object) -> FloatArray | None:
    """Return the (3,) RAS position at which a point was proposed, or None if it was not.

    The position is stored in the ID, which Slicer preserves when the point is moved.
    Raises DamagedFileError if the ID is malformed.
    """
    if not str(point_id).startswith(_PROPOSAL_ID_PREFIX):
        return None
    coordinates = str(point_id).removeprefix(_PROPOSAL_ID_PREFIX).split()
    return LPS_TO_RAS[:3, :3] @ _parse_position(coordinates)


def has_moved(position: FloatArray, proposed_position: FloatArray) -> bool:
    """Return whether two (3,) positions in mm differ by enough to count as a correction."""
    return bool(np.linalg.norm(np.subtract(position, proposed_position)) > _MIN_CORRECTION_MM)


def _get_mm_per_unit(markup: Mapping[str, Any]) -> float:
    unit = get_field(markup, "coordinateUnits", (str, list), "mm")
    # A list is a coded entry, whose first item is the unit's name.
    unit_name = str(unit[0] if isinstance(unit, list) and unit else unit)
    if unit_name not in _MM_PER_UNIT:
        raise DamagedFileError(f"the unit {unit_name!r} is not {' or '.join(_MM_PER_UNIT)}")
    return _MM_PER_UNIT[unit_name]


def _parse_fcsv_control_points(text: str) -> Iterator[ControlPoint]:
    if not (match := re.search(r"#\s*CoordinateSystem\s*=\s*(\w+)", text)):
        raise InputError(
            "The file does not specify whether it is in RAS or LPS. Save it again from Slicer.",
            code="missing_coordinate_system",
        )
    matrix = get_to_ras_matrix(_FCSV_COORDINATE_SYSTEMS.get(match[1], match[1]))[:3, :3]
    lines = [line for line in text.splitlines() if not line.lstrip('" \t').startswith("#")]
    # A spreadsheet saves the file with its locale's delimiter and decimal separator.
    tables = [parse_csv_rows(lines, delimiter, True) for delimiter in reversed(DELIMITERS)]
    rows = next((rows for rows in tables if rows and len(rows[0]) > _FCSV_LABEL_COLUMN), tables[-1])
    for row in rows:
        row = [cell.strip() for cell in row]
        if len(row) > _FCSV_STATUS_COLUMN and _has_split_numbers(row):
            raise InputError(
                "The file has commas both as decimal separators and between its columns. Save it "
                "again from Slicer, or with decimal points.",
                code="ambiguous_decimal_commas",
            )
        cells = dict(enumerate(row))
        if cells.get(_FCSV_STATUS_COLUMN, "") not in ("", _FCSV_STATUS_DEFINED):
            continue
        if _FCSV_LABEL_COLUMN not in cells:
            raise DamagedFileError(f"a row has only {len(row)} columns")
        yield _make_control_point(
            cells[_FCSV_LABEL_COLUMN],
            matrix @ _parse_position([cell.replace(",", ".") for cell in row[1:4]]),
            cells.get(_FCSV_DESCRIPTION_COLUMN, ""),
            point_id=row[0],
        )


def _has_split_numbers(row: list[str]) -> bool:
    """Return whether decimal commas have moved the flags into the label's column."""
    return all(re.fullmatch(r"-?\d+", cell) for cell in row[1 : _FCSV_LABEL_COLUMN + 1]) and any(
        map(parse_landmark_label, row[_FCSV_LABEL_COLUMN + 1 :])
    )


def _parse_position(coordinates: Sequence[object]) -> FloatArray:
    try:
        position = np.array(coordinates, dtype=float)
    except (OverflowError, TypeError, ValueError) as error:
        raise DamagedFileError("a position is not numeric") from error
    if position.shape != (3,):
        raise DamagedFileError("a position does not have three coordinates")
    return position


def _format_proposal_id(position: FloatArray) -> str:
    return _PROPOSAL_ID_PREFIX + " ".join(f"{value:.3f}" for value in convert_to_lps(position))


def _make_control_point(
    name: str, position: FloatArray, description: str, point_id: object
) -> ControlPoint:
    """Make a point. A proposal that the user has moved counts as given."""
    if description == ORIGIN_PROPOSED:
        proposed_position = parse_proposal_position(point_id)
        if proposed_position is not None and has_moved(position, proposed_position):
            description = ORIGIN_GIVEN
    return ControlPoint(name, position, description)
