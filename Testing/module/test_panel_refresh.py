"""The panels refresh on MRML events, and run no timer while idle."""

import numpy as np
import pytest
import slicer
from scene_helpers import (
    add_transform_node,
    erase_one_voxel,
    poll_until,
    save_and_reload_scene,
    store_fit,
)

from slicer_host.core import simulate_view_click
from stomach_ssm import InputError
from stomach_ssm.geometry.polydata import convert_surface_to_polydata
from stomach_ssm.scan.confirmation import CONFIRMATION_TAG, STATUS_UNCONFIRMED
from StomachSSMGeneratorLib.mrml.settings import RebuildResult
from StomachSSMLib.mrml.parameter_node import CT_ROLE, STOMACH_ROLE, ParameterStore
from StomachSSMLib.mrml.settings import DisplaySettings, FitSettings

# An update that modifies nodes schedules another, which must find nothing more to modify.
MAX_REFRESH_COUNT = 3


def wait_until_idle(panel):
    """Run the event loop until the refresh timer stops. Return the number of refreshes."""
    refresh_count = 0

    def update_scene():
        nonlocal refresh_count
        refresh_count += 1
        return type(panel.logic).update_scene(panel.logic)

    panel.logic.update_scene = update_scene
    poll_until(
        slicer.app.processEvents,
        lambda: not panel.refresh_timer.active or refresh_count > MAX_REFRESH_COUNT,
    )
    assert refresh_count <= MAX_REFRESH_COUNT
    assert not (panel.refresh_timer.active or panel.job_timer.active)
    return refresh_count


@pytest.fixture
def panel(host):
    panel = host[0]()[1].panel
    wait_until_idle(panel)
    return panel


@pytest.fixture
def fitted_panel(panel, example_fit, true_landmarks):
    """The example under two nested transforms, with one landmark and an up-to-date fit."""
    panel.ui.exampleButton.click()
    parent = add_transform_node(np.eye(4))
    parent.SetAndObserveTransformNodeID(add_transform_node(np.eye(4)).GetID())
    get_stomach(panel.logic).SetAndObserveTransformNodeID(parent.GetID())
    panel.logic.landmarks.ensure_points().set_position("GEJ", true_landmarks["GEJ"], False)
    store_fit(panel.logic, example_fit)
    wait_until_idle(panel)
    assert panel.ui.exportFilesButton.enabled
    return panel


def get_stomach(logic):
    return logic.store.get_node(STOMACH_ROLE)


def scale_transform(node):
    node.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(np.diag([1, 1, 1.1, 1])))


INPUT_CHANGES = {
    "setting": lambda logic: logic.store.update_settings(FitSettings, component_count=12),
    "segment_voxel": erase_one_voxel,
    "segment_tag": lambda logic: logic.inputs.segment.SetTag(CONFIRMATION_TAG, STATUS_UNCONFIRMED),
    "segment_removed": lambda logic: get_stomach(logic).RemoveSegment(logic.inputs.segment_id),
    "node_removed": lambda logic: logic.store.scene.RemoveNode(get_stomach(logic)),
    "point_moved": lambda logic: logic.landmarks.points.node.SetNthControlPointPosition(0, 1, 2, 3),
    "point_removed": lambda logic: logic.landmarks.points.node.RemoveNthControlPoint(0),
    "point_renamed": lambda logic: logic.landmarks.points.node.SetNthControlPointLabel(0, "F-1"),
    "parent_transform": lambda logic: scale_transform(get_stomach(logic).GetParentTransformNode()),
    "outer_transform": lambda logic: scale_transform(
        get_stomach(logic).GetParentTransformNode().GetParentTransformNode()
    ),
    "fit_record": lambda logic: logic.store.get_node("FitRecord").SetText(""),
}


@pytest.mark.parametrize("change", INPUT_CHANGES)
def test_input_change_refreshes_panel(fitted_panel, change):
    INPUT_CHANGES[change](fitted_panel.logic)
    wait_until_idle(fitted_panel)
    assert not fitted_panel.ui.exportFilesButton.enabled


def test_mesh_change_refreshes_panel(panel, example_surface, example_fit):
    node = slicer.modules.models.logic().AddModel(convert_surface_to_polydata(example_surface))
    panel.ui.stomachSelector.simulate_selection(node)
    store_fit(panel.logic, example_fit)
    wait_until_idle(panel)
    assert panel.ui.exportFilesButton.enabled
    slicer.util.arrayFromModelPoints(node)[0] += 1
    slicer.util.arrayFromModelPointsModified(node)
    wait_until_idle(panel)
    assert not panel.ui.exportFilesButton.enabled


def test_display_and_mouse_mode_changes_refresh_panel(panel, scene):
    ui = panel.ui
    ui.exampleButton.click()
    ui.placeButton.click()
    wait_until_idle(panel)
    simulate_view_click([1, 2, 3])
    wait_until_idle(panel)
    assert panel.logic.landmarks.current_label == "Fundus"
    scene.GetNodeByID("vtkMRMLInteractionNodeSingleton").SwitchToViewTransformMode()
    wait_until_idle(panel)
    assert (ui.guide.visible, ui.showInputCheck.checked) == (False, True)
    get_stomach(panel.logic).GetDisplayNode().SetVisibility3D(False)
    wait_until_idle(panel)
    assert not ui.showInputCheck.checked


def test_new_ct_and_renamed_segment_are_selected(panel, scene):
    ct = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode")
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    segment_id = node.GetSegmentation().AddEmptySegment("", "Segment_1")
    wait_until_idle(panel)
    assert (panel.logic.store.get_node(CT_ROLE), get_stomach(panel.logic)) == (ct, None)
    node.GetSegmentation().GetSegment(segment_id).SetName("Stomach")
    wait_until_idle(panel)
    assert panel.ui.segmentComboBox.currentText == "Stomach"


def test_scene_close_and_import_refresh_panel(fitted_panel, scene, tmp_path):
    fitted_panel.logic.store.update_settings(DisplaySettings, curves=True, sleeve=True)
    save_and_reload_scene(tmp_path / "scene.mrb")
    wait_until_idle(fitted_panel)
    assert fitted_panel.ui.exportPlanButton.enabled
    erase_one_voxel(fitted_panel.logic)
    wait_until_idle(fitted_panel)
    assert fitted_panel.ui.verdictLabel.text.startswith("Out of date")
    scene.Clear(0)
    wait_until_idle(fitted_panel)
    assert not fitted_panel.ui.verdictLabel.visible


def test_changes_are_coalesced(panel):
    for component_count in range(1, 21):
        panel.logic.store.update_settings(FitSettings, component_count=component_count)
    assert (wait_until_idle(panel), panel.ui.modesSpin.value) == (1, 20)


def test_refresh_waits_for_end_of_batch_processing(panel, scene):
    scene.StartState(scene.BatchProcessState)
    panel.logic.store.update_settings(FitSettings, component_count=7)
    wait_until_idle(panel)
    value_during_batch = panel.ui.modesSpin.value
    scene.EndState(scene.BatchProcessState)
    wait_until_idle(panel)
    assert (value_during_batch, panel.ui.modesSpin.value) == (FitSettings().component_count, 7)


def test_job_timer_runs_only_while_job_is_pending(panel):
    panel.ui.exampleButton.click()
    panel.ui.fitButton.click()
    assert panel.job_timer.active
    panel.ui.cancelButton.click()
    wait_until_idle(panel)
    panel.logic.fitting.start_fit()
    assert panel.job_timer.active
    poll_until(slicer.app.processEvents, lambda: panel.ui.verdictLabel.visible)
    wait_until_idle(panel)


def test_closed_panel_observes_nothing(panel, scene):
    panel.close()
    scene.AddNewNodeByClass("vtkMRMLModelNode")
    panel.logic.store.update_settings(FitSettings, component_count=7)
    assert wait_until_idle(panel) == 0


def test_generator_follows_main_module_settings(host, scene):
    panel = host[0]("StomachSSMGenerator")[1].panel
    panel.logic.store.update_settings(RebuildResult, model_path="new.npz")
    wait_until_idle(panel)
    assert panel.ui.useModelButton.enabled
    ParameterStore(scene).update_settings(FitSettings, model_path="new.npz")
    wait_until_idle(panel)
    assert not panel.ui.useModelButton.enabled


def test_error_parameters_appear_as_control_labels(panel):
    error = InputError("Lower `components`.", code="example", parameters=("components",))
    panel.logic.fitting.error = error
    panel.ui.exampleButton.click()
    assert panel.ui.fitStatusLabel.text == 'Lower "Modes".'
