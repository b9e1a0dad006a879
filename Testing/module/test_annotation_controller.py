import json

import numpy as np
import pytest
import slicer
from scene_helpers import run_fit, save_and_reload_scene, wait_until

from slicer_host.core import simulate_view_click
from stomach_ssm.annotation.raters import Rater
from StomachSSMLib.logic.case_annotator import AnnotationSession
from StomachSSMLib.mrml.parameter_node import CT_ROLE, STOMACH_ROLE
from support.assertions import assert_input_error, compute_max_distance
from support.files import write_nifti


def start_session(logic, cases_directory, name="Ann", is_blind=False):
    logic.annotation.start_session(
        AnnotationSession(
            cases_directory, Rater.from_name(name, cases_directory / "annotations"), is_blind
        )
    )
    return wait_for_case(logic)


def wait_for_case(logic):
    wait_until(logic, lambda: not logic.annotation.annotator.is_loading)
    return logic.annotation.annotator


def read_annotation(annotator, case):
    return annotator.session.rater.read_annotation(case)


def test_changes_are_saved_and_session_resumes(logic, cases_directory):
    annotator = start_session(logic, cases_directory)
    assert slicer.util.arrayFromVolume(logic.store.get_node(CT_ROLE)).max() == 70
    assert set(read_annotation(annotator, "a_stomach").origins.values()) == {"proposed"}
    logic.landmarks.points.node.SetNthControlPointPosition(0, 1, 2, 3)
    logic.update_scene()
    assert {
        label: position.tolist()
        for label, position in read_annotation(annotator, "a_stomach").accepted_landmarks.items()
    } == {"GEJ": [1, 2, 3]}
    annotator.confirm_case()
    assert (
        list(read_annotation(annotator, "a_stomach").origins.values())
        == ["placed"] + ["confirmed"] * 4
    )

    annotator.open_case(1)
    assert wait_for_case(logic).current_case.name == "b"
    assert logic.store.get_node(CT_ROLE) is None
    with assert_input_error("no_rejection_reason"):
        annotator.reject_case(" ")
    annotator.reject_case("operated on")
    path = annotator.session.rater.directory / "b.mrk.json"
    assert json.loads(path.read_text())["stomach_ssm"]["rater"] == "Ann"
    assert slicer.modules.markups.logic().LoadMarkups(str(path))

    logic.annotation.stop_session()
    assert logic.store.get_node(STOMACH_ROLE) is None
    resumed = start_session(logic, cases_directory)
    assert (
        resumed.case_index,
        resumed.completed_case_names,
        resumed.annotation.rejection_reason,
    ) == (
        1,
        {"a_stomach", "b"},
        "operated on",
    )
    resumed.open_case(0)
    wait_for_case(logic)
    assert logic.landmarks.get_user_landmarks()["GEJ"].tolist() == [1, 2, 3]
    assert (
        list(read_annotation(resumed, "a_stomach").origins.values())
        == ["placed"] + ["confirmed"] * 4
    )


@pytest.mark.parametrize(("has_seen_proposals", "origin"), [(False, "blind"), (True, "placed")])
def test_point_is_blind_only_without_earlier_proposals(
    logic, cases_directory, has_seen_proposals, origin
):
    if has_seen_proposals:
        start_session(logic, cases_directory)
    annotator = start_session(logic, cases_directory, is_blind=True)
    assert set(logic.landmarks.get_statuses().values()) == {"missing"}
    logic.landmarks.start_placement()
    simulate_view_click([4, 5, 6])
    logic.update_scene()
    assert read_annotation(annotator, "a_stomach").origins == {"GEJ": origin}


def test_points_survive_redo_node_removal_and_scene_close(logic, cases_directory, scene):
    annotator = start_session(logic, cases_directory)
    annotator.confirm_case()
    before = read_annotation(annotator, "a_stomach")
    logic.landmarks.start_placement("Fundus")
    logic.update_scene()
    assert read_annotation(annotator, "a_stomach").origins == before.origins
    scene.Clear(0)
    assert logic.annotation.annotator is None
    annotator = start_session(logic, cases_directory)
    scene.RemoveNode(logic.landmarks.points.node)
    logic.update_scene()
    assert set(logic.landmarks.get_statuses().values()) == {"placed"}
    after = read_annotation(annotator, "a_stomach")
    assert after.origins == before.origins
    assert (
        compute_max_distance(list(after.landmarks.values()), list(before.landmarks.values())) < 1e-9
    )


def test_next_case_is_prefetched_and_damaged_case_can_be_rejected(logic, cases_directory):
    write_nifti(cases_directory / "c.nii", np.zeros((9, 9, 9), np.uint8), np.eye(4))
    annotator = start_session(logic, cases_directory)
    wait_until(logic, lambda: not logic.has_pending_jobs)
    annotator.open_case(1)
    logic.update_scene()
    assert not annotator.is_loading
    annotator.open_case(2)
    assert wait_for_case(logic).load_error.code == "empty_segmentation"
    with assert_input_error("case_not_open"):
        annotator.confirm_case()
    annotator.reject_case("empty")
    assert annotator.completed_case_names == {"c"}


def test_blind_origin_requires_no_visible_landmarks(logic, cases_directory, scene, true_landmarks):
    start_session(logic, cases_directory)
    save_and_reload_scene(cases_directory / "scene.mrb")
    annotator = start_session(logic, cases_directory, "Ben", is_blind=True)
    assert not scene.GetFirstNodeByName("a_stomach (earlier)").GetDisplayVisibility()
    for label, position in true_landmarks.items():
        logic.landmarks.points.set_position(label, position, is_proposal=False)

    annotator = start_session(logic, cases_directory, "Ben")
    assert set(read_annotation(annotator, "a_stomach").origins.values()) == {"blind"}
    run_fit(logic)
    logic.landmarks.points.node.SetNthControlPointPosition(0, 1, 2, 3)
    logic.update_scene()
    assert (
        list(read_annotation(annotator, "a_stomach").origins.values()) == ["placed"] + ["blind"] * 4
    )

    scene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", "Mine").AddControlPoint([0, 0, 0])
    with assert_input_error("visible_points"):
        start_session(logic, cases_directory, "Cy", is_blind=True)


def test_move_below_tolerance_is_a_confirmation(logic, cases_directory):
    annotator = start_session(logic, cases_directory)
    points = logic.landmarks.points
    points.node.SetNthControlPointPosition(0, *points.get_positions()["GEJ"] + 0.1)
    annotator.confirm_case()
    assert read_annotation(annotator, "a_stomach").origins["GEJ"] == "confirmed"
