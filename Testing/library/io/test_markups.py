"""Reading and writing landmarks in Slicer's markups formats."""

import json

import numpy as np
import pytest

from stomach_ssm import read_scan
from stomach_ssm.io.markups import read_markups
from support.assertions import assert_input_error, get_finding_codes
from support.files import write_markups, write_vtp


def write_points(tmp_path, points, **fields):
    points = [{"position": [1, 2, 3], **point} for point in points]
    path = tmp_path / "a.mrk.json"
    path.write_text(json.dumps({"markups": [{"controlPoints": points, **fields}]}))
    return path


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"coordinateSystem": "LPS"}, [-1, -2, 3]),
        ({"coordinateSystem": "RAS"}, [1, 2, 3]),
        ({"coordinateUnits": "um"}, [-0.001, -0.002, 0.003]),
        ({"coordinateUnits": ["mm", "UCUM", "millimeter"]}, [-1, -2, 3]),
    ],
)
def test_coordinate_system_and_units(fields, expected, tmp_path):
    assert read_markups(write_points(tmp_path, [{"label": "GEJ"}], **fields))[0][
        "GEJ"
    ] == pytest.approx(expected)


def test_label_aliases_match_and_unplaced_points_are_ignored(tmp_path):
    names = ["pyloric-sphincter", "GE junction", "Angular Incisure", "greater_curvature", "tumour"]
    points = [{"label": name} for name in names] + [
        {"label": "Fundus", "positionStatus": "undefined"}
    ]
    landmarks, (note,) = read_markups(write_points(tmp_path, points))
    assert set(landmarks) == {"Pylorus", "GEJ", "Incisura", "GreaterCurvature"}
    assert "'tumour'" in note.message


@pytest.mark.parametrize(("space", "sign"), [("0", 1), ("RAS", 1), ("1", -1), ("LPS", -1)])
def test_fcsv_versions(space, sign, tmp_path):
    (tmp_path / "a.fcsv").write_text(
        f"# Markups fiducial file version = 5.8\r\n# CoordinateSystem = {space}\r\n"
        "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\r\n"
        '1,1,2,3,0,0,0,1,1,1,0,gej,"a, b",\r\n'
        "2,4,5,6,0,0,0,1,1,1,0,Pylorus,,,2,0\r\n"
        "3,0,0,0,0,0,0,1,1,1,0,Fundus,,,0,0\r\n",
        newline="",
    )
    landmarks = read_markups(tmp_path / "a.fcsv")[0]
    assert {label: list(position) for label, position in landmarks.items()} == {
        "GEJ": [sign, 2 * sign, 3],
        "Pylorus": [4 * sign, 5 * sign, 6],
    }


@pytest.mark.parametrize(
    ("points", "code"),
    [
        ([{"label": "F-1"}, {"label": "F-2"}], "no_landmark_names"),
        ([{"label": "GEJ"}, {"label": "gej", "position": [9, 9, 9]}], "duplicate_landmark"),
        ([{"label": "GEJ", "position": [np.nan, 0, 0]}], "invalid_point_position"),
        ([{"label": "GEJ", "position": [0, 0]}], "damaged_file"),
        ([{"label": "GEJ", "position": ["x", 0, {}]}], "damaged_file"),
        ([{"label": 7}], "damaged_file"),
    ],
)
def test_invalid_landmarks_are_rejected(points, code, tmp_path):
    with assert_input_error(code):
        read_markups(write_points(tmp_path, points))


def test_round_trip_preserves_positions_and_proposals(true_landmarks, tmp_path):
    path = tmp_path / "a.mrk.json"
    write_markups(true_landmarks, ["GEJ"], path)
    assert np.array_equal(list(read_markups(path)[0].values()), list(true_landmarks.values()))
    assert list(read_markups(path, include_proposals=False)[0]) == ["GEJ"]


def test_only_moved_or_accepted_proposals_are_given(example_surface, true_landmarks, tmp_path):
    write_vtp(example_surface, tmp_path / "a.vtp")
    write_markups(true_landmarks, [], path := tmp_path / "a.mrk.json")
    document = json.loads(path.read_text())
    gej, fundus, *_ = document["markups"][0]["controlPoints"]
    gej["position"][0] += 2
    fundus["description"] = "confirmed"
    path.write_text(json.dumps(document))
    scan = read_scan(tmp_path / "a.vtp", landmarks=path)
    assert (list(scan.landmarks), get_finding_codes(scan)) == (
        ["GEJ", "Fundus"],
        {"unaccepted_proposals"},
    )
    assert len(read_scan(tmp_path / "a.vtp", landmarks=path, accept_proposals=True).landmarks) == 5


@pytest.mark.parametrize(
    ("filename", "text"),
    [
        ("a.mrk.json", "{"),
        ("a.mrk.json", "[]"),
        ("a.mrk.json", '{"markups": [1]}'),
        ("a.mrk.json", '{"markups": [{"controlPoints": [null]}]}'),
        ("a.mrk.json", '{"markups": [{"coordinateUnits": []}]}'),
        ("a.mrk.json", '{"markups": [{"coordinateSystem": "IJK"}]}'),
        ("a.fcsv", "# CoordinateSystem = RAS\n1,2,3"),
        ("a.fcsv", "# CoordinateSystem = RAS\n1,x,2,3,0,0,0,1,1,1,0,GEJ"),
    ],
)
def test_malformed_markups_are_rejected(filename, text, tmp_path):
    (tmp_path / filename).write_text(text)
    with assert_input_error("damaged_file"):
        read_markups(tmp_path / filename)
