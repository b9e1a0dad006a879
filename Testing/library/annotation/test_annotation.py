import numpy as np
import pytest

from stomach_ssm.annotation.agreement import LandmarkAgreement, compute_agreement
from stomach_ssm.annotation.raters import Rater, list_raters, select_rater
from stomach_ssm.annotation.record import Annotation
from stomach_ssm.core.parallel import open_local_executor
from stomach_ssm.io.case_discovery import list_segmented_cases
from stomach_ssm.training.cohort import OrganLabels, read_cohort
from support.assertions import assert_input_error, compute_max_distance
from support.commands import run_command
from support.files import write_vtp


def create_rater(directory, name):
    rater = Rater.from_name(name, directory)
    rater.save_last_case("case")
    return rater


def make_annotation(**points):
    """Build an annotation from an (origin, x in mm) pair per label."""
    positions = {label: np.array([x_mm, 0.0, 0]) for label, (_, x_mm) in points.items()}
    return Annotation(positions, {label: origin for label, (origin, _) in points.items()})


def test_rater_directories_are_distinct_and_contained(tmp_path):
    names = ["Ann", "ann", "../Ann", "CON", "李", "王", "a/b", "=1+1"]
    raters = [create_rater(tmp_path, name) for name in names]
    assert {rater.directory.parent for rater in raters} == {tmp_path}
    assert len({rater.directory.name.casefold() for rater in raters}) == len(names)
    assert sorted(rater.name for rater in list_raters(tmp_path)) == sorted(names)
    assert Rater.from_name(" Jose\u0301  R ", tmp_path) == Rater.from_name("José R", tmp_path)
    with assert_input_error("empty_rater_name"):
        Rater.from_name(" ", tmp_path)


def test_origins_track_edits_and_round_trip(tmp_path):
    position, moved_position = np.zeros(3), np.ones(3)
    annotation = Annotation().with_landmarks({"GEJ": position, "Fundus": position}, set())
    annotation = annotation.with_landmarks(
        dict.fromkeys(["GEJ", "Fundus", "Incisura", "Pylorus"], position), {"Incisura", "Pylorus"}
    )
    annotation = annotation.with_landmarks(
        {**annotation.landmarks, "Fundus": moved_position}, {"Pylorus"}
    )
    rater = create_rater(tmp_path, "Ann")
    rater.write_annotation("case", annotation)
    restored = rater.read_annotation("case")
    assert restored.origins == {
        "GEJ": "blind",
        "Fundus": "placed",
        "Incisura": "confirmed",
        "Pylorus": "proposed",
    }
    assert (restored.has_seen_proposals, restored.is_complete) == (True, False)
    assert list(restored.accepted_landmarks) == ["GEJ", "Fundus", "Incisura"]


def test_agreement_is_grouped_by_basis(tmp_path):
    raters = [create_rater(tmp_path, name) for name in "ABC"]
    raters[0].write_annotation(
        "case", make_annotation(GEJ=("blind", 0), Fundus=("confirmed", 0), Pylorus=("proposed", 0))
    )
    raters[1].write_annotation(
        "case", make_annotation(GEJ=("blind", 3), Fundus=("confirmed", 0), Pylorus=("placed", 0))
    )
    raters[2].write_annotation("case", make_annotation(GEJ=("placed", 10)))
    raters[0].write_annotation("bad", make_annotation(GEJ=("blind", 0)))
    raters[1].write_annotation(
        "bad", Annotation({"GEJ": np.full(3, 99.0)}, {"GEJ": "blind"}, rejection_reason="cut")
    )
    assert compute_agreement(raters) == [
        LandmarkAgreement("GEJ", "blind", 1, 3, 3, 3),
        LandmarkAgreement("GEJ", "assisted", 2, 8.5, 10, 8.5, pytest.approx(3 / np.sqrt(2))),
        LandmarkAgreement("Fundus", "both_confirmed", 1, None, None),
    ]


def test_cohort_uses_accepted_landmarks(example_surface, true_landmarks, tmp_path):
    for index in range(6):
        write_vtp(example_surface, tmp_path / f"{index}.vtp")
    ann = create_rater(tmp_path / "annotations", "Ann")
    origins = {**dict.fromkeys(true_landmarks, "proposed"), "GEJ": "confirmed", "Fundus": "blind"}
    ann.write_annotation("0", Annotation(true_landmarks, origins))
    ann.write_annotation("1", Annotation(true_landmarks, dict.fromkeys(true_landmarks, "proposed")))
    ann.write_annotation("2", Annotation(rejection_reason="operated on"))
    with open_local_executor() as executor:
        cohort = read_cohort(
            tmp_path, OrganLabels(), executor, select_rater(tmp_path / "annotations", None)
        )
    assert [list(case.landmarks) for case in cohort.cases[:2]] == [["GEJ", "Fundus"], []]
    assert compute_max_distance(cohort.cases[0].landmarks["GEJ"], true_landmarks["GEJ"]) < 1e-6
    (excluded_case,) = cohort.excluded_cases
    assert excluded_case.name == "2"
    assert "operated on" in excluded_case.reason


@pytest.mark.parametrize(("name", "code"), [(None, "ambiguous_rater"), ("Cy", "unknown_rater")])
def test_rater_selection_lists_choices(name, code, example_surface, tmp_path, capsys):
    write_vtp(example_surface, tmp_path / "a.vtp")
    directory = tmp_path / "annotations"
    ann, _ = (create_rater(directory, rater_name) for rater_name in ("Ann", "Ben"))
    assert select_rater(directory, "Ann") == ann
    with assert_input_error(code) as raised:
        select_rater(directory, name)
    assert (raised.value.path, raised.value.parameters) == (directory, ("rater",))

    options = ["--rater", name] if name else []
    assert run_command("build", tmp_path, "-o", tmp_path / "model.npz", *options) == 2
    stderr = capsys.readouterr().err
    assert "--rater" in stderr
    assert "'Ann', 'Ben'" in stderr


def test_case_files_are_paired_by_name(tmp_path):
    for name in (
        "a.nii.gz",
        "a_CT.nrrd",
        "a.fcsv",
        "a_2.nii",
        "b_stomach.seg.nrrd",
        "b_ct.nii",
        ".a.nii",
    ):
        (tmp_path / name).touch()
    filenames_by_case = {
        case.name: (
            case.ct_path and case.ct_path.name,
            case.markups_path and case.markups_path.name,
        )
        for case in list_segmented_cases(tmp_path)
    }
    assert filenames_by_case == {
        "a": ("a_CT.nrrd", "a.fcsv"),
        "a_2": (None, None),
        "b_stomach": ("b_ct.nii", None),
    }
    (tmp_path / "a.stl").touch()
    with assert_input_error("duplicate_case_name"):
        list_segmented_cases(tmp_path)
