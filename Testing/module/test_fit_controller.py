import json

import numpy as np
import pytest
import slicer
from scene_helpers import (
    add_transform_node,
    erase_one_voxel,
    get_model_points,
    get_point_array,
    run_fit,
    save_and_reload_scene,
    store_fit,
    wait_until,
)

from slicer_host.core import load_scene, save_scene
from stomach_ssm import write_model
from stomach_ssm.geometry.polydata import convert_surface_to_polydata
from stomach_ssm.io.filenames import RESULT_FILENAMES
from stomach_ssm.reporting.results import build_fit_summary
from StomachSSMLib.logic.fit_controller import FIT_RECORD_ROLE
from StomachSSMLib.mrml.parameter_node import CT_ROLE, STOMACH_ROLE
from StomachSSMLib.mrml.settings import DisplaySettings, FitSettings
from StomachSSMLib.mrml.shape_display import FIT_ROLE, MANUAL_SHAPE_ROLE, REFINED_ROLE, SCAN_ROLE
from support.assertions import assert_input_error, compute_max_distance


def get_visible_roles(logic):
    nodes = {
        role: logic.store.get_node(role)
        for role in (FIT_ROLE, REFINED_ROLE, MANUAL_SHAPE_ROLE, SCAN_ROLE)
    }
    displays = {role: node.GetDisplayNode() for role, node in nodes.items() if node}
    return [
        role
        for role, display in displays.items()
        if display.GetVisibility() and display.GetVisibility3D()
    ]


def test_worker_fit_equals_library_fit(example_logic, example_fit):
    fit = run_fit(example_logic)
    assert fit.beta == pytest.approx(example_fit.beta, abs=0.05)
    assert (
        compute_max_distance(
            get_model_points(example_logic.store.get_node(FIT_ROLE)), fit.surface.vertices
        )
        == 0
    )
    assert (get_visible_roles(example_logic), example_logic.fitting.is_out_of_date) == (
        [FIT_ROLE],
        False,
    )


def test_cancel_kills_worker_and_keeps_result(example_logic):
    before = run_fit(example_logic)
    worker = example_logic.runner.start_worker()
    example_logic.fitting.start_fit()
    example_logic.fitting.cancel_fit()
    assert not worker.is_alive
    assert not worker.directory.exists()
    example_logic.update_scene()
    assert (example_logic.fitting.current_step, example_logic.fitting.result) == (None, before)
    assert (run_fit(example_logic).beta == before.beta).all()


def test_worker_crash_and_input_error_are_reported(example_logic, tmp_path):
    example_logic.fitting.start_fit()
    example_logic.runner.start_worker().process.kill()
    wait_until(example_logic, lambda: example_logic.fitting.error)
    assert example_logic.fitting.error.code == "worker_crashed"
    example_logic.store.update_settings(FitSettings, model_path=str(tmp_path / "gone.npz"))
    example_logic.fitting.start_fit()
    wait_until(example_logic, lambda: example_logic.fitting.error)
    assert example_logic.fitting.error.path == tmp_path / "gone.npz"


def test_scene_close_cancels_fit(example_logic, scene):
    example_logic.fitting.start_fit()
    worker = example_logic.runner.start_worker()
    scene.Clear(0)
    example_logic.update_scene()
    assert not worker.is_alive
    assert (example_logic.fitting.current_step, example_logic.fitting.result) == (None, None)
    assert scene.GetNumberOfNodesByClass("vtkMRMLModelNode") == 0


INPUT_CHANGES = {
    "segment": erase_one_voxel,
    "setting": lambda logic: logic.store.update_settings(FitSettings, component_count=12),
    "landmark": lambda logic: logic.landmarks.ensure_points().set_position(
        "GEJ", np.zeros(3), is_proposal=False
    ),
    "transform": lambda logic: logic.store.get_node(STOMACH_ROLE).SetAndObserveTransformNodeID(
        add_transform_node(np.diag([1, 1, 1.01, 1])).GetID()
    ),
    "deletion": lambda logic: logic.store.remove_nodes(STOMACH_ROLE),
}


@pytest.mark.parametrize("change", INPUT_CHANGES)
def test_input_change_marks_result_out_of_date(example_logic, example_fit, change, tmp_path):
    store_fit(example_logic, example_fit)
    INPUT_CHANGES[change](example_logic)
    example_logic.update_scene()
    assert "out of date" in example_logic.store.get_node(FIT_ROLE).GetName()
    with assert_input_error("no_current_fit"):
        example_logic.export.export_files(tmp_path)


def test_input_change_during_fit_marks_result_out_of_date(example_logic):
    example_logic.fitting.start_fit()
    erase_one_voxel(example_logic)
    wait_until(example_logic, lambda: example_logic.fitting.result)
    assert example_logic.fitting.is_out_of_date


def test_sliders_work_without_fit(logic, model):
    logic.exploration.set_mode_coefficient(1, 2.0)
    logic.update_scene()
    assert get_visible_roles(logic) == [MANUAL_SHAPE_ROLE]
    assert (
        compute_max_distance(
            get_model_points(logic.store.get_node(MANUAL_SHAPE_ROLE)),
            model.instance([0, 2]).vertices,
        )
        < 1e-3
    )
    logic.exploration.randomize_coefficients()
    assert 0.5 < logic.exploration.beta.std() < 1.6
    logic.exploration.reset_to_mean()
    assert not logic.exploration.beta.any()


def test_manual_shape_never_replaces_fit(example_logic, example_fit, tmp_path):
    fit = store_fit(example_logic, example_fit)
    example_logic.exploration.set_mode_coefficient(0, 2.5)
    example_logic.update_scene()
    manual_node = example_logic.store.get_node(MANUAL_SHAPE_ROLE)
    assert get_visible_roles(example_logic) == [MANUAL_SHAPE_ROLE]
    assert "by hand" in manual_node.GetName()
    assert get_point_array(manual_node, "distance") == pytest.approx(
        fit.scan.surface.find_closest_points(get_model_points(manual_node))[0], abs=1e-4
    )
    assert (
        compute_max_distance(
            get_model_points(example_logic.store.get_node(FIT_ROLE)), fit.surface.vertices
        )
        == 0
    )
    example_logic.export.export_files(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == set(RESULT_FILENAMES)
    assert json.loads((tmp_path / "fit.json").read_text())["beta"] == fit.beta.tolist()
    example_logic.exploration.reset_to_fit()
    example_logic.update_scene()
    assert (get_visible_roles(example_logic), example_logic.store.get_node(MANUAL_SHAPE_ROLE)) == (
        [FIT_ROLE],
        None,
    )


def test_heatmap_follows_settings(example_logic, example_fit):
    fit = store_fit(example_logic, example_fit)
    assert example_logic.store.get_node(FIT_ROLE).GetDisplayNode().GetScalarRange() == (0, 4)
    example_logic.store.update_settings(
        DisplaySettings, coloring="scan_to_model", signed=True, clip_mm=2, refined=True
    )
    example_logic.update_scene()
    node = example_logic.store.get_node(SCAN_ROLE)
    assert (get_visible_roles(example_logic), node.GetDisplayNode().GetScalarRange()) == (
        [SCAN_ROLE],
        (-2, 2),
    )
    assert get_point_array(node, "signed_distance") == pytest.approx(
        fit.refined.compute_signed_distances(get_model_points(node)), abs=1e-4
    )
    assert example_logic.store.get_node(REFINED_ROLE).GetDisplayNode().GetVisibility2D()


def test_exported_model_coincides_with_fit(example_logic, example_fit, scene, tmp_path):
    fit = store_fit(example_logic, example_fit)
    example_logic.export.export_files(tmp_path)
    assert (
        compute_max_distance(
            get_model_points(slicer.modules.models.logic().AddModel(str(tmp_path / "model.vtp"))),
            fit.surface.vertices,
        )
        < 1e-4
    )
    with assert_input_error("output_exists"):
        example_logic.export.export_files(tmp_path)


def test_exported_segment_matches_input_on_ct_grid(example_logic, example_fit):
    store_fit(example_logic, example_fit)
    node, source, ct = (
        example_logic.export.export_segmentation(),
        example_logic.store.get_node(STOMACH_ROLE),
        example_logic.store.get_node(CT_ROLE),
    )
    assert (node is not source, source.GetSegmentation().GetNumberOfSegments()) == (True, 1)
    exported_mask, source_mask = (
        slicer.util.arrayFromSegmentBinaryLabelmap(
            segmentation, segmentation.GetSegmentation().GetNthSegmentID(0), ct
        )
        > 0
        for segmentation in (node, source)
    )
    # The source is resampled to the CT's coarser grid.
    assert (
        2 * (exported_mask & source_mask).sum() / (exported_mask.sum() + source_mask.sum()) > 0.98
    )


@pytest.mark.parametrize("source", ["segment", "model"])
def test_saved_scene_loads_without_model_file(
    example_logic, source, model, example_surface, true_landmarks, tmp_path
):
    if source == "model":
        example_logic.inputs.select_stomach(
            slicer.modules.models.logic().AddModel(convert_surface_to_polydata(example_surface))
        )
    write_model(model.truncate(40), tmp_path / "mine.npz")
    settings = FitSettings(component_count=20, model_path=str(tmp_path / "mine.npz"))
    example_logic.store.update_settings(FitSettings, **vars(settings))
    example_logic.store.update_settings(DisplaySettings, clip_mm=2.5)
    example_logic.landmarks.ensure_points().set_position(
        "GEJ", true_landmarks["GEJ"], is_proposal=False
    )
    run_fit(example_logic, propose=True)
    before, statuses = (
        build_fit_summary(run_fit(example_logic)),
        example_logic.landmarks.get_statuses(),
    )
    example_logic.exploration.set_mode_coefficient(2, 1.5)
    example_logic.update_scene()
    model_node_count = slicer.mrmlScene.GetNumberOfNodesByClass("vtkMRMLModelNode")
    (tmp_path / "mine.npz").unlink()

    save_and_reload_scene(tmp_path / "scene.mrb")
    example_logic.update_scene()
    assert build_fit_summary(example_logic.fitting.result) == before
    assert not example_logic.fitting.is_out_of_date
    assert (
        example_logic.store.get_settings(FitSettings),
        example_logic.landmarks.get_statuses(),
    ) == (settings, statuses)
    assert (example_logic.exploration.beta[2], get_visible_roles(example_logic)) == (
        1.5,
        [MANUAL_SHAPE_ROLE],
    )
    assert example_logic.store.get_node(MANUAL_SHAPE_ROLE).GetDisplayNode().GetScalarRange() == (
        0,
        2.5,
    )
    assert slicer.mrmlScene.GetNumberOfNodesByClass("vtkMRMLModelNode") == model_node_count


def test_newer_scene_format_is_rejected(logic):
    logic.store.parameter_node.SetParameter("FitSettings", '{"format_version": 99}')
    with assert_input_error("unsupported_scene_version"):
        logic.update_scene()


def test_scene_import_hides_replaced_fit(example_logic, example_fit, tmp_path):
    store_fit(example_logic, example_fit)
    assert save_scene(tmp_path / "scene.mrb")
    replaced_node = example_logic.store.get_node(FIT_ROLE)
    load_scene(tmp_path / "scene.mrb")
    example_logic.update_scene()
    assert (replaced_node.GetName(), replaced_node.GetDisplayVisibility()) == (
        "Stomach fit (earlier)",
        0,
    )
    assert (get_visible_roles(example_logic), example_logic.fitting.is_out_of_date) == (
        [FIT_ROLE],
        False,
    )


def test_damaged_record_is_reported_and_replaceable(example_logic, example_fit):
    store_fit(example_logic, example_fit)
    example_logic.store.get_node(FIT_RECORD_ROLE).SetText("")
    example_logic.update_scene()
    assert (get_visible_roles(example_logic), example_logic.fitting.error.code) == (
        [],
        "damaged_fit_record",
    )
    assert run_fit(example_logic).verdict == "good"


def test_pytorch3d_solver_runs_in_selected_python(
    example_logic, example_fit, torch_python, monkeypatch
):
    default_fit = store_fit(example_logic, example_fit)
    example_logic.store.update_settings(FitSettings, solver="pytorch3d")
    assert example_logic.fitting.is_out_of_date
    monkeypatch.setattr(example_logic.fitting, "solver_python", torch_python)
    torch_fit = run_fit(example_logic)
    assert (default_fit.solver, torch_fit.solver, torch_fit.verdict) == (
        "gauss-newton",
        "pytorch3d",
        "good",
    )
    assert torch_fit.distances.symmetric_mean_mm == pytest.approx(
        default_fit.distances.symmetric_mean_mm, rel=0.05
    )
