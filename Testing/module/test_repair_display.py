import numpy as np
import pytest
from scene_helpers import get_point_array, run_fit

from stomach_ssm.geometry.voxels import make_enclosing_grid, voxelize_surface
from StomachSSMLib.mrml.nodes import set_segment_mask
from StomachSSMLib.mrml.parameter_node import CT_ROLE, STOMACH_ROLE, get_nodes_by_class
from StomachSSMLib.mrml.settings import DisplaySettings, FitSettings
from StomachSSMLib.mrml.shape_display import REPAIR_ROLE
from StomachSSMLib.mrml.stomach_input import StomachInput


def test_repair_is_shown_and_becomes_a_segment(example_logic, example_surface, true_landmarks):
    logic, store, center = example_logic, example_logic.store, example_surface.center
    enlarged = example_surface.with_vertices(center + 1.7 * (example_surface.vertices - center))
    shape, affine = make_enclosing_grid(enlarged, np.full(3, 2.0))
    points = np.moveaxis(np.indices(shape), 0, 3) @ affine[:3, :3].T + affine[:3, 3]
    outward = true_landmarks["GreaterCurvature"] - true_landmarks["Incisura"]
    leak_center = true_landmarks["GreaterCurvature"] + 16 * outward / np.linalg.norm(outward)
    mask = voxelize_surface(example_surface, shape, affine)
    mask |= np.linalg.norm(points - leak_center, axis=3) < 24
    store.set_node(CT_ROLE, None)
    set_segment_mask(store.get_node(STOMACH_ROLE), logic.inputs.segment_id, mask, affine)
    store.update_settings(FitSettings, enforce_landmarks=True)
    fit = run_fit(logic)
    assert fit.scan.has_enforced_landmarks

    store.update_settings(DisplaySettings, coloring="repair")
    logic.update_scene()
    assert set(get_point_array(store.get_node(REPAIR_ROLE), "status")) == {0, 1, 2}

    logic.fitting.repaired_segment_requested.emit()
    node = get_nodes_by_class(store.scene, "vtkMRMLSegmentationNode")[-1]
    assert node.GetName() == "Repaired stomach (check)"
    segment = StomachInput.from_node(node, node.GetSegmentation().GetNthSegmentID(0), None)
    assert segment.mask.sum() / 1000 == pytest.approx(example_surface.volume_ml, rel=0.06)
