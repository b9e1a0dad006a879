import numpy as np
import pytest
import slicer
from scene_helpers import (
    add_transform_node,
    get_model_points,
    get_point_array,
    run_fit,
    save_and_reload_scene,
)

from slicer_host.core import simulate_view_click
from stomach_ssm import write_results
from stomach_ssm.io.markups import read_markups
from StomachSSMLib.mrml.landmark_spheres import LANDMARK_SPHERES_ROLE
from StomachSSMLib.mrml.parameter_node import LANDMARKS_ROLE
from support.assertions import assert_input_error, compute_max_distance
from support.files import write_markups


def click_view(logic, position):
    simulate_view_click(position)
    logic.update_scene()


def test_guided_placement_with_skip(example_logic, true_landmarks):
    controller = example_logic.landmarks
    controller.start_placement()
    assert controller.get_user_landmarks() == {}
    for label, position in true_landmarks.items():
        assert controller.current_label == label
        if label == "Fundus":
            controller.skip_landmark()
        else:
            click_view(example_logic, position)
    assert controller.current_label == ""
    assert list(controller.get_user_landmarks()) == [
        "GEJ",
        "GreaterCurvature",
        "Incisura",
        "Pylorus",
    ]
    assert all(
        compute_max_distance(position, true_landmarks[label]) < 1e-6
        for label, position in controller.get_user_landmarks().items()
    )
    assert list(run_fit(example_logic).scan.landmarks) == list(controller.get_user_landmarks())


def test_redo_moves_point_and_abort_restores_it(example_logic, scene):
    controller = example_logic.landmarks
    controller.ensure_points().set_position("Pylorus", np.array([1.0, 2, 3]), is_proposal=False)
    controller.start_placement("Pylorus")
    scene.GetNodeByID("vtkMRMLInteractionNodeSingleton").SwitchToViewTransformMode()
    example_logic.update_scene()
    assert (controller.current_label, controller.get_user_landmarks()["Pylorus"].tolist()) == (
        "",
        [1, 2, 3],
    )
    controller.start_placement("Pylorus")
    click_view(example_logic, [4, 5, 6])
    assert {
        label: position.tolist() for label, position in controller.get_user_landmarks().items()
    } == {"Pylorus": [4, 5, 6]}


def test_proposal_fills_only_missing_landmarks(example_logic, true_landmarks):
    controller = example_logic.landmarks
    controller.ensure_points().set_position("GEJ", true_landmarks["GEJ"], is_proposal=False)
    assert run_fit(example_logic, propose=True) is None
    assert list(controller.get_statuses().values()) == ["placed"] + ["proposed"] * 4
    assert compute_max_distance(controller.get_user_landmarks()["GEJ"], true_landmarks["GEJ"]) == 0
    assert (
        compute_max_distance(
            list(controller.points.get_positions().values()), list(true_landmarks.values())
        )
        < 10
    )

    controller.points.node.SetNthControlPointPosition(4, *true_landmarks["Pylorus"])
    example_logic.update_scene()
    assert controller.points.node.GetNthControlPointDescription(4) == ""
    fit = run_fit(example_logic)
    assert list(fit.scan.landmarks) == ["GEJ", "Pylorus"]
    assert (
        compute_max_distance(
            list(controller.points.get_positions().values()), list(fit.landmarks.values())
        )
        < 1e-6
    )


def test_spheres_follow_points_in_landmark_colors(example_logic, true_landmarks):
    points = example_logic.landmarks.ensure_points()
    points.set_position("Incisura", np.zeros(3), is_proposal=False)
    translation = np.eye(4)
    translation[:3, 3] = [5, 6, 7]
    points.node.SetAndObserveTransformNodeID(add_transform_node(translation).GetID())
    example_logic.update_scene()
    spheres = example_logic.store.get_node(LANDMARK_SPHERES_ROLE)
    assert get_model_points(spheres).mean(axis=0) == pytest.approx([5, 6, 7])
    color = [0.0] * 4
    spheres.GetDisplayNode().GetColorNode().GetColor(
        int(get_point_array(spheres, "landmark")[0]), color
    )
    assert color[:3] == pytest.approx([1, 220 / 255, 0], abs=0.01)


def test_user_point_list_is_read_by_label_and_unmodified(example_logic, scene, true_landmarks):
    node = scene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    node.AddControlPoint(true_landmarks["GEJ"], "F-1")
    example_logic.store.set_node(LANDMARKS_ROLE, node)
    with assert_input_error("invalid_landmarks"):
        example_logic.fitting.start_fit()
    node.SetNthControlPointLabel(0, "ge junction")
    assert list(run_fit(example_logic).scan.landmarks) == ["GEJ"]
    assert node.GetNumberOfControlPoints() == 1
    node.AddControlPoint([0, 0, 0], "GEJ")
    example_logic.update_scene()
    assert "Two points" in example_logic.fitting.get_unmet_precondition()


def test_moved_proposal_is_saved_as_placed(scene, true_landmarks, tmp_path):
    path, logic = tmp_path / "case.mrk.json", slicer.modules.markups.logic()
    write_markups(true_landmarks, [], path)
    node = scene.GetNodeByID(logic.LoadMarkups(str(path)))
    assert compute_max_distance(node.GetNthControlPointPosition(0), true_landmarks["GEJ"]) < 1e-9
    node.SetNthControlPointPosition(4, 1, 2, 3)
    assert node.GetStorageNode().WriteData(node)
    assert list(read_markups(path, include_proposals=False)[0]) == ["Pylorus"]


def test_loaded_proposals_stay_proposals(example_logic, scene, true_landmarks, tmp_path):
    write_markups(true_landmarks, ["GEJ"], path := tmp_path / "case.mrk.json")
    node = scene.GetNodeByID(slicer.modules.markups.logic().LoadMarkups(str(path)))
    example_logic.store.set_node(LANDMARKS_ROLE, node)
    assert list(run_fit(example_logic).scan.landmarks) == ["GEJ"]
    assert node.GetStorageNode().WriteData(node)
    assert list(read_markups(path, include_proposals=False)[0]) == ["GEJ"]


def test_unedited_fit_landmarks_are_all_proposals(example_logic, scene, example_fit, tmp_path):
    write_results(example_fit, tmp_path)
    node_id = slicer.modules.markups.logic().LoadMarkups(str(tmp_path / "landmarks.mrk.json"))
    example_logic.store.set_node(LANDMARKS_ROLE, scene.GetNodeByID(node_id))
    example_logic.update_scene()
    assert list(example_logic.landmarks.get_statuses().values()) == ["proposed"] * 5
    save_and_reload_scene(tmp_path / "scene.mrb")
    example_logic.update_scene()
    assert list(example_logic.landmarks.get_statuses().values()) == ["proposed"] * 5
    assert not run_fit(example_logic).scan.landmarks
    example_logic.landmarks.points.confirm_proposal("Fundus")
    assert list(example_logic.landmarks.get_user_landmarks()) == ["Fundus"]


def test_scene_saved_during_redo_keeps_point(example_logic, tmp_path):
    example_logic.landmarks.ensure_points().set_position(
        "GEJ", np.array([1.0, 2, 3]), is_proposal=False
    )
    example_logic.landmarks.start_placement("GEJ")
    save_and_reload_scene(tmp_path / "scene.mrb")
    example_logic.update_scene()
    assert example_logic.landmarks.get_user_landmarks()["GEJ"].tolist() == [1, 2, 3]


def test_new_stomach_deselects_landmarks_and_ct(example_logic, scene, true_landmarks):
    points = example_logic.landmarks.ensure_points()
    points.set_position("GEJ", true_landmarks["GEJ"], is_proposal=False)
    example_logic.store.remove_nodes("Stomach")
    example_logic.inputs.select_stomach(scene.AddNewNodeByClass("vtkMRMLModelNode"))
    assert (example_logic.landmarks.get_user_landmarks(), example_logic.store.get_node("CT")) == (
        {},
        None,
    )
    assert points.node.GetScene()
