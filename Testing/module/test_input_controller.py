import numpy as np
import pytest
import slicer
import vtk
from scene_helpers import add_transform_node, run_fit

from stomach_ssm import read_scan
from stomach_ssm.geometry.polydata import convert_surface_to_polydata
from stomach_ssm.io.images import read_ct
from StomachSSMLib.mrml.nodes import add_ct_volume, set_segment_mask
from StomachSSMLib.mrml.parameter_node import CT_ROLE, STOMACH_ROLE
from StomachSSMLib.mrml.shape_display import FIT_ROLE
from support.assertions import (
    assert_input_error,
    assert_surfaces_close,
    compute_max_distance,
    get_finding_codes,
)

TERMINOLOGY_TEMPLATE = (
    "Segmentation category and type~SCT^123037004^Anatomical Structure~{}~^^~Anatomic codes~{}~^^"
)
STOMACH_CODE = "SCT^69695003^Stomach"


def add_segmentation(scene, *names):
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    return node, [node.GetSegmentation().AddEmptySegment("", name) for name in names]


def test_missing_inputs_are_reported(logic, scene):
    with assert_input_error("no_stomach_selected"):
        logic.inputs.read_input()
    node, (_, second) = add_segmentation(scene, "liver", "spleen")
    logic.inputs.select_stomach(node)
    with assert_input_error("no_segment_selected"):
        logic.inputs.read_input()
    logic.inputs.select_stomach(node, second)
    with assert_input_error("empty_segment"):
        logic.fitting.start_fit()


def test_stomach_and_ct_are_selected_by_name(logic, scene):
    ct = add_ct_volume(np.zeros((4, 4, 4), np.int16), np.eye(4), "CT")
    node, ids = add_segmentation(scene, "liver", "Stomach")
    logic.update_scene()
    assert (logic.store.get_node(STOMACH_ROLE), logic.inputs.segment_id) == (node, ids[1])
    assert logic.store.get_node(CT_ROLE) is ct
    logic.inputs.select_stomach(None)
    logic.update_scene()
    assert logic.store.get_node(STOMACH_ROLE) is None


def test_stomach_is_selected_by_terminology(logic, scene):
    node, (tumour, magen) = add_segmentation(scene, "Tumor", "Magen")
    for key, fields in (
        (tumour, ("SCT^4147007^Mass", STOMACH_CODE)),
        (magen, (STOMACH_CODE, "^^")),
    ):
        node.GetSegmentation().GetSegment(key).SetTag(
            "TerminologyEntry", TERMINOLOGY_TEMPLATE.format(*fields)
        )
    logic.update_scene()
    assert logic.inputs.segment_id == magen


def test_multi_label_segment_matches_cli_surface(logic, data_directory, scene):
    path = data_directory / "validation/btcv_0001.nii.gz"
    voxels, affine = read_ct(path)
    labels = slicer.util.addVolumeFromArray(
        voxels.T.astype(np.uint8), affine, "labels", "vtkMRMLLabelMapVolumeNode"
    )
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    slicer.vtkSlicerSegmentationsModuleLogic.ImportLabelmapToSegmentationNode(labels, node)
    segments = node.GetSegmentation()
    (key,) = (
        segment_id
        for segment_id in segments.GetSegmentIDs()
        if segments.GetSegment(segment_id).GetLabelValue() == 11
    )
    logic.inputs.select_stomach(node, key)
    before = node.GetMTime(), segments.GetMTime(), segments.ContainsRepresentation("Closed surface")
    fit = run_fit(logic)
    assert_surfaces_close(fit.scan.surface, read_scan(path, label=11).surface)
    assert fit.verdict == "good"
    assert (node.GetMTime(), segments.GetMTime(), False) == before


def test_overlapping_layers_and_nested_transforms(logic, scene, example_mask, scan):
    node, (body, stomach) = add_segmentation(scene, "body", "stomach")
    node.GetSegmentation().SeparateSegmentLabelmap(stomach)
    set_segment_mask(node, body, np.ones_like(example_mask[0]), example_mask[1])
    set_segment_mask(node, stomach, *example_mask)
    assert node.GetSegmentation().GetNumberOfLayers() == 2
    inner, outer = np.eye(4), np.eye(4)
    inner[:2, :2], outer[:3, 3] = [[0.96, -0.28], [0.28, 0.96]], [100, -50, 700]
    parent = add_transform_node(inner)
    parent.SetAndObserveTransformNodeID(add_transform_node(outer).GetID())
    node.SetAndObserveTransformNodeID(parent.GetID())
    logic.update_scene()
    assert_surfaces_close(run_fit(logic).scan.surface, scan.surface.apply_affine(outer @ inner))


def test_nonlinear_transform_is_applied(example_logic, scene, scan):
    corners = np.array(np.meshgrid(*[[-400.0, 400]] * 3)).reshape(3, -1).T
    spline = vtk.vtkThinPlateSplineTransform()
    spline.SetBasisToR()
    for setter, points in (
        (spline.SetSourceLandmarks, corners),
        (spline.SetTargetLandmarks, corners + 30),
    ):
        setter(landmarks := vtk.vtkPoints())
        for point in points:
            landmarks.InsertNextPoint(point)
    warp = scene.AddNewNodeByClass("vtkMRMLTransformNode")
    warp.SetAndObserveTransformToParent(spline)
    example_logic.store.get_node(STOMACH_ROLE).SetAndObserveTransformNodeID(warp.GetID())
    assert (
        compute_max_distance(run_fit(example_logic).scan.surface.center, scan.surface.center + 30)
        < 0.01
    )


@pytest.mark.parametrize("as_segment", [False, True])
def test_mesh_input_is_fitted(logic, scene, example_surface, as_segment):
    if as_segment:
        node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
        node.SetSourceRepresentationToClosedSurface()
        node.AddSegmentFromClosedSurfaceRepresentation(
            convert_surface_to_polydata(example_surface), "wall"
        )
    else:
        node = slicer.modules.models.logic().AddModel(convert_surface_to_polydata(example_surface))
    logic.inputs.select_stomach(node)
    assert_surfaces_close(run_fit(logic).scan.surface, example_surface)
    logic.inputs.select_stomach(logic.store.get_node(FIT_ROLE))
    with assert_input_error("result_selected_as_input"):
        logic.inputs.read_input()


def test_truncation_by_ct_is_flagged(logic, example_mask):
    mask, affine = example_mask[0][:, :, :-9], example_mask[1]
    logic.store.set_node(CT_ROLE, add_ct_volume(np.zeros(mask.shape, np.int16), affine, "CT"))
    logic.inputs.add_empty_segment()
    set_segment_mask(logic.store.get_node(STOMACH_ROLE), logic.inputs.segment_id, mask, affine)
    assert "cut_off" in get_finding_codes(run_fit(logic))
