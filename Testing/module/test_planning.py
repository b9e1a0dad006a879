"""Planning in the scene: handles, tumours, saving, and the panel's controls."""

import numpy as np
import pytest
import slicer
from scene_helpers import get_model_points, save_and_reload_scene, store_fit

from stomach_ssm import BypassSettings, GastrectomySettings, SleeveSettings
from StomachSSMLib.mrml.nodes import set_segment_mask
from StomachSSMLib.mrml.plan_nodes import PlanSelection
from StomachSSMLib.mrml.segments import create_segmentation_node
from StomachSSMLib.mrml.settings import DisplaySettings
from support.factories import make_ball_mask


@pytest.fixture
def planning(example_logic, example_fit):
    store_fit(example_logic, example_fit)
    example_logic.store.update_settings(DisplaySettings, sleeve=True)
    example_logic.update_scene()
    return example_logic.planning


def drag_handle(planning, name, position):
    node = planning.store.get_node("PlanHandles")
    index = list(planning.result.handles).index(name)
    node.InvokeEvent(node.PointStartInteractionEvent)
    node.SetNthControlPointPositionWorld(index, *position)
    assert node.GetNthControlPointPositionWorld(index) == pytest.approx(tuple(position))
    node.InvokeEvent(node.PointEndInteractionEvent)
    assert tuple(node.GetNthControlPointPositionWorld(index)) == pytest.approx(
        tuple(planning.result.handles[name])
    )


def test_dragged_sleeve_follows_and_is_saved(example_logic, planning, tmp_path):
    initial_ml, wall = planning.result.measurements["remnant_ml"], planning.result.wall
    drag_handle(planning, "pylorus", wall.greater[-48])
    assert np.linalg.norm(planning.result.handles["pylorus"] - wall.greater[-48]) < 1
    assert planning.result.measurements["remnant_ml"] > initial_ml
    expected_points = planning.result.preview.vertices
    assert np.allclose(get_model_points(planning.store.get_node("Remnant")), expected_points)

    save_and_reload_scene(tmp_path / "scene.mrb")
    example_logic.update_scene()
    assert np.allclose(planning.result.preview.vertices, expected_points, atol=0.01)
    drag_handle(planning, "gej", wall.greater[20])
    assert planning.store.get_settings(SleeveSettings).gej_mm > 15
    planning.reset_settings()
    assert planning.store.get_settings(SleeveSettings) == SleeveSettings()


def test_gastrectomy_follows_the_tumour(example_logic, planning):
    wall, store = planning.result.wall, planning.store
    store.update_settings(PlanSelection, operation="gastrectomy")
    example_logic.update_scene()
    assert (planning.error.code, store.get_node("Remnant")) == ("no_tumour", None)
    planning.place_tumor()
    store.get_node("Tumour").AddControlPointWorld(wall.greater[-40])
    example_logic.update_scene()
    assert planning.result.measurements["extent"] == "distal"
    drag_handle(planning, "greater", wall.greater[-60])
    assert planning.result.verdict == "failed"

    planning.reset_settings()
    mask, affine = make_ball_mask(8), np.eye(4)
    affine[:3, 3] = wall.landmarks["Fundus"] - (np.array(mask.shape) - 1) / 2
    node, segment_id = create_segmentation_node(slicer.mrmlScene, "Tumour", None, "Tumour")
    set_segment_mask(node, segment_id, mask, affine)
    planning.select_tumor(node)
    store.update_settings(PlanSelection, tumor_segment_id=segment_id)
    store.update_settings(GastrectomySettings, extent="total")
    example_logic.update_scene()
    assert planning.result.measurements["tumour_third"] == "upper"
    assert not store.get_node("Remnant") and not store.get_node("PlanHandles")


def test_panel_plans_and_exports_a_bypass(host, example_fit, tmp_path):
    panel = host[0]()[1].panel
    ui, sliders = panel.ui, panel.planning_section.sliders
    ui.exampleButton.click()
    store_fit(panel.logic, example_fit)
    ui.planCheck.checked = True
    panel.logic.store.update_settings(PlanSelection, operation="bypass")
    sliders["volume_ml"].value = 40
    assert panel.logic.planning.result.measurements["pouch_ml"] == pytest.approx(40, rel=0.03)
    sliders["width_mm"].value = 20
    settings = panel.logic.store.get_settings(BypassSettings)
    assert (settings.width_mm, settings.volume_ml) == (20, None)
    assert sliders["volume_ml"].value < 30
    ui.exportDirectoryEdit.currentPath = str(tmp_path)
    ui.exportPlanButton.click()
    assert (tmp_path / "pouch.vtp").exists()
