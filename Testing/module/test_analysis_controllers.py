import base64
import io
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

from network_training.augmentation import truncate_mask
from slicer_host.core import simulate_view_click
from stomach_ssm import Scan, SleeveSettings, read_scan
from stomach_ssm.io.masks import serialize_mask
from stomach_ssm.segmentation.example_ct import make_example_ct
from StomachSSMLib.logic.total_segmentator import install_total_segmentator
from StomachSSMLib.mrml.nodes import set_segment_mask
from StomachSSMLib.mrml.parameter_node import CT_ROLE, STOMACH_ROLE
from StomachSSMLib.mrml.settings import ComparisonSettings, DisplaySettings
from support.assertions import assert_input_error, compute_max_distance
from support.commands import run_command
from support.files import write_nifti


@pytest.fixture
def segmented_logic(example_logic, true_landmarks):
    """The example's CT, segmented from its true landmarks."""
    example_logic.landmarks.ensure_points().apply_proposals(true_landmarks)
    example_logic.segmentation.start_segmentation()
    wait_for_segmentation(example_logic)
    return example_logic


def wait_for_segmentation(logic):
    logic.update_scene()
    wait_until(logic, lambda: not logic.segmentation.is_running)


def read_input_surface(logic):
    return Scan.from_mask(**logic.inputs.read_input().to_arrays()).surface


def load_segmentation(path):
    return slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(path))


def test_correction_points_update_segment(segmented_logic, example_surface):
    assert (
        example_surface.find_closest_points(read_input_surface(segmented_logic).vertices)[0].mean()
        < 1.2
    )
    assert set(segmented_logic.landmarks.get_statuses().values()) == {"proposed"}
    node, position = (
        segmented_logic.store.get_node(STOMACH_ROLE),
        example_surface.vertices[40] + 8 * example_surface.normals[40],
    )
    segmented_logic.segmentation.set_correction_kind("inside")
    simulate_view_click(position)
    wait_for_segmentation(segmented_logic)
    assert segmented_logic.store.get_node(STOMACH_ROLE) is node
    assert read_input_surface(segmented_logic).compute_signed_distances(position[None]) < 0

    erase_one_voxel(segmented_logic)
    segmented_logic.segmentation.corrections.clear_points()
    wait_for_segmentation(segmented_logic)
    assert segmented_logic.store.get_node(STOMACH_ROLE) is not node
    assert "edits are kept" in segmented_logic.segmentation.messages[-1]
    assert read_input_surface(segmented_logic).compute_signed_distances(position[None]) > 0


def test_seeds_lie_inside_and_outside_stomach(segmented_logic, example_surface, model):
    segmented_logic.segmentation.start_segmentation(as_seeds=True)
    wait_for_segmentation(segmented_logic)
    node, ct = segmented_logic.store.get_node(STOMACH_ROLE), segmented_logic.store.get_node(CT_ROLE)
    assert (
        example_surface.compute_signed_distances(read_input_surface(segmented_logic).vertices).max()
        < -1
    )
    inside, outside = (
        slicer.util.arrayFromSegmentBinaryLabelmap(node, key, ct)
        for key in segmented_logic.inputs.get_segment_names()
    )
    is_stomach = make_example_ct(model)[1].T
    assert (is_stomach[inside > 0].all(), is_stomach[outside > 0].any()) == (True, False)
    assert segmented_logic.inputs.is_unconfirmed


@pytest.mark.parametrize("name", ["a.seg.nrrd", "a.nii.gz"])
def test_unconfirmed_flag_round_trips_until_confirmed(logic, example_mask, name, tmp_path):
    (tmp_path / name).write_bytes(serialize_mask(*example_mask, name, is_unconfirmed=True))
    logic.inputs.select_stomach(node := load_segmentation(tmp_path / name))
    assert run_fit(logic).findings[0].code == "unconfirmed_segmentation"
    node.GetStorageNode().SetFileName(str(tmp_path / "saved.seg.nrrd"))
    assert node.GetStorageNode().WriteData(node)
    assert read_scan(tmp_path / "saved.seg.nrrd").findings[0].code == "unconfirmed_segmentation"
    logic.inputs.confirm_segment()
    assert logic.fitting.is_out_of_date
    assert run_fit(logic).verdict == "good"


def test_missing_total_segmentator_is_reported():
    with assert_input_error("extension_missing"):
        install_total_segmentator()


@pytest.mark.parametrize("has_parent_transform", [False, True])
def test_one_button_segments_and_fits_under_ct_transform(example_logic, scan, has_parent_transform):
    pytest.importorskip("onnxruntime")
    ct, matrix = example_logic.store.get_node(CT_ROLE), np.eye(4)
    if has_parent_transform:
        matrix[:3] = [[0.96, -0.28, 0, 80], [0.28, 0.96, 0, -40], [0, 0, 1, 25]]
        ct.SetAndObserveTransformNodeID(add_transform_node(matrix).GetID())
    example_logic.segmentation.start_segmentation_and_fit()
    wait_until(example_logic, lambda: example_logic.fitting.result)
    fit = example_logic.fitting.displayable_result
    assert example_logic.segmentation.is_correctable
    expected_center = matrix[:3, :3] @ scan.surface.center + matrix[:3, 3]
    assert fit.scan.surface.center == pytest.approx(expected_center, abs=2)
    assert fit.verdict == "good"


def test_truncated_stomach_shows_uncertainty_and_verdict(example_logic, example_mask):
    set_segment_mask(
        example_logic.store.get_node(STOMACH_ROLE),
        example_logic.inputs.segment_id,
        truncate_mask(*example_mask, 0.2),
        example_mask[1],
    )
    fit = run_fit(example_logic)
    assert np.isnan(get_point_array(example_logic.store.get_node("Fit"), "distance")).any()
    example_logic.store.update_settings(DisplaySettings, coloring="uncertainty")
    example_logic.update_scene()
    assert (
        get_point_array(example_logic.store.get_node("Fit"), "uncertainty")
        == fit.completion.uncertainty_mm
    ).all()
    table = example_logic.store.get_node("Measurements")
    assert (table.GetName(), table.GetCellText(0, 1)) == ("Stomach measurements (check)", "check")


def test_curves_and_sleeve_are_removed_when_out_of_date(example_logic, example_fit):
    fit = store_fit(example_logic, example_fit)
    example_logic.store.update_settings(DisplaySettings, curves=True, sleeve=True)
    example_logic.update_scene()
    for role in ("greater_curvature", "centre_line"):
        assert example_logic.store.get_node(role).GetCurveLengthWorld() == pytest.approx(
            10 * fit.measurements[f"{role}_cm"], rel=1e-3
        )
    initial_volume_ml = example_logic.planning.result.remnant.volume_ml
    example_logic.store.update_settings(SleeveSettings, bougie_fr=50)
    example_logic.update_scene()
    assert example_logic.planning.result.remnant.volume_ml > initial_volume_ml
    assert (
        compute_max_distance(
            get_model_points(example_logic.store.get_node("Remnant")),
            example_logic.planning.result.remnant.vertices,
        )
        < 1e-4
    )
    erase_one_voxel(example_logic)
    example_logic.update_scene()
    assert not any(
        map(example_logic.store.get_node, ["Remnant", "StapleLine", "Measurements", "centre_line"])
    )


def test_fit_is_compared_with_exported_fit(example_logic, example_fit, example_mask, tmp_path):
    smaller_path = write_nifti(
        tmp_path / "a.nii", example_mask[0], np.diag([0.9, 0.9, 0.9, 1]) @ example_mask[1]
    )
    run_command("fit", smaller_path, "-o", tmp_path)
    store_fit(example_logic, example_fit)
    example_logic.store.update_settings(ComparisonSettings, first_directory=str(tmp_path))
    example_logic.comparison.run_comparison()
    assert example_logic.comparison.result.rows[0]["change_percent"] == pytest.approx(
        100 / 0.9**3 - 100, abs=1
    )
    assert get_point_array(example_logic.store.get_node("Compared"), "displacement").mean() > 1


def test_format_1_scene_loads(example_logic, example_fit, tmp_path):
    fit = store_fit(example_logic, example_fit)
    record, parameters = (
        example_logic.store.get_node("FitRecord"),
        example_logic.store.parameter_node,
    )
    arrays = dict(np.load(io.BytesIO(base64.b64decode(record.GetText()))))
    for name, newer_keys in (
        ("fit", {"solver", "volume_interval_ml", "outlier_score"}),
        ("header", {"training"}),
    ):
        arrays[name] = json.dumps(
            {
                key: value
                for key, value in json.loads(str(arrays[name])).items()
                if key not in newer_keys
            }
        )
    np.savez(
        stream := io.BytesIO(),
        **{
            key: value
            for key, value in arrays.items()
            if key not in ("scan_cuts", "uncertainty", "unusual_sd")
        },
    )
    record.SetText(base64.b64encode(stream.getvalue()).decode())
    settings = {"components": 30, "refine": True, "model_path": "", "solver": "gauss-newton"}
    parameters.SetParameter("FitSettings", json.dumps({"format_version": 1, **settings}))
    assert json.loads(record.GetAttribute("StomachSSM.Inputs"))["exact"][2] == settings
    save_and_reload_scene(tmp_path / "scene.mrb")
    example_logic.update_scene()
    assert not example_logic.fitting.is_out_of_date
    assert example_logic.fitting.result.measurements == fit.measurements
