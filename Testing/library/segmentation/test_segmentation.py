"""Segmentation from five landmarks, which needs no onnxruntime."""

import sys
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest
import SimpleITK

import stomach_ssm
from stomach_ssm import fit, read_ct, read_scan
from stomach_ssm.geometry.voxels import make_enclosing_grid, voxelize_surface
from stomach_ssm.segmentation.methods import select_method
from stomach_ssm.segmentation.phantoms import PHANTOM_SPACING_MM, STOMACH_LABEL, generate_phantom
from stomach_ssm.segmentation.result import Segmentation
from support.assertions import assert_input_error, compute_dice, get_finding_codes
from support.commands import run_command
from support.factories import compute_reference_landmarks
from support.files import write_markups, write_nifti

segment = partial(stomach_ssm.segment, method="landmarks")


class Phantom(NamedTuple):
    voxels: np.ndarray
    affine: np.ndarray
    true_mask: np.ndarray
    landmarks: dict[str, np.ndarray]


def add_landmark_noise(landmarks, rng):
    return {label: position + rng.normal(0, 3, 3) for label, position in landmarks.items()}


@pytest.fixture(scope="module")
def phantom(example_surface, true_landmarks):
    """A synthetic CT of the example stomach, with noisy landmarks."""
    center = example_surface.center
    enlarged = example_surface.with_vertices(center + 1.4 * (example_surface.vertices - center))
    shape, affine = make_enclosing_grid(enlarged, np.full(3, PHANTOM_SPACING_MM))
    mask, rng = voxelize_surface(example_surface, shape, affine), np.random.default_rng(1)
    landmarks = add_landmark_noise(true_landmarks, rng)
    voxels = generate_phantom(STOMACH_LABEL * mask.astype(np.uint8), rng).astype(np.int16)
    return Phantom(voxels, affine, mask, landmarks)


@pytest.fixture
def input_arguments(phantom, tmp_path):
    """The arguments of `segment` for the phantom, written as case "a" in `tmp_path`."""
    write_markups(phantom.landmarks, phantom.landmarks, tmp_path / "a.mrk.json")
    ct_path = write_nifti(tmp_path / "a_ct.nii", phantom.voxels, phantom.affine)
    return ct_path, "--method", "landmarks", "--landmarks", tmp_path / "a.mrk.json"


@pytest.mark.parametrize("name", ["stomach.nii.gz", "stomach.seg.nrrd"])
def test_mask_is_on_ct_grid_and_fits(name, phantom, input_arguments, tmp_path):
    assert run_command("segment", *input_arguments, "-o", tmp_path / name) == 0
    mask, affine = read_ct(tmp_path / name)
    assert affine == pytest.approx(phantom.affine, abs=1e-4)
    assert compute_dice(mask > 0, phantom.true_mask) > 0.92
    assert fit(read_scan(tmp_path / name)).verdict == "good"
    assert run_command("segment", *input_arguments, "-o", tmp_path / name) == 2


@pytest.mark.parametrize("name", ["stomach.nii.gz", "stomach.seg.nrrd"])
def test_low_confidence_is_flagged_until_confirmed(name, phantom, tmp_path):
    voxels, affine, _, landmarks = phantom
    featureless = np.random.default_rng(0).normal(40, 15, voxels.shape)
    featureless[:, :, ::20][:9, :9] = -1000
    featureless[:9] = np.minimum(featureless[:9], -100)
    segmentation = segment(featureless, affine, landmarks)
    assert "weak_support" in get_finding_codes(segmentation)
    segmentation.write_mask(tmp_path / name)
    assert "unconfirmed_segmentation" in get_finding_codes(
        fit(read_scan(tmp_path / name), refine=False)
    )
    assert "unconfirmed_segmentation" not in get_finding_codes(
        read_scan(tmp_path / name, confirmed=True)
    )


def test_swapped_landmarks_are_flagged(phantom):
    voxels, affine, _, landmarks = phantom
    swapped = {**landmarks, "GEJ": landmarks["Pylorus"], "Pylorus": landmarks["GEJ"]}
    assert segment(voxels, affine, swapped).verdict == "check"


@pytest.mark.parametrize(("kind", "depth_mm"), [("wall", 9), ("inside", 7), ("outside", -6)])
def test_correction_point_overrides_image(kind, depth_mm, phantom, example_surface):
    voxels, affine, _, landmarks = phantom
    position = example_surface.vertices[40] + depth_mm * example_surface.normals[40]
    before, after = (
        segment(voxels, affine, landmarks, corrections).to_scan().surface
        for corrections in ([], [(kind, position)])
    )
    before_mm, after_mm = (
        surface.compute_signed_distances(position[None])[0] for surface in (before, after)
    )
    if kind == "wall":
        assert abs(after_mm) < 3.5 < abs(before_mm)
    else:
        assert np.sign(after_mm) == -np.sign(before_mm)


@pytest.mark.parametrize(
    "rescale",
    [
        lambda voxels: (voxels.clip(-125, 275) + 125) // 2,
        lambda voxels: (voxels - voxels.mean()) / voxels.std(),
    ],
    ids=["windowed", "standardized"],
)
def test_rescaled_image_is_rejected(rescale, phantom):
    with assert_input_error("not_hounsfield_units"):
        segment(rescale(phantom.voxels), phantom.affine, phantom.landmarks)


def test_invalid_points_are_rejected(phantom):
    voxels, affine, _, landmarks = phantom
    distant_position = landmarks["Fundus"] + 400
    with assert_input_error("landmark_outside_image", match="Fundus"):
        segment(voxels, affine, {**landmarks, "Fundus": distant_position})
    with assert_input_error("missing_landmarks", match="Fundus"):
        segment(voxels, affine, {"GEJ": landmarks["GEJ"]})
    with assert_input_error("correction_outside_image"):
        segment(voxels, affine, landmarks, [("wall", distant_position)])
    with assert_input_error("unknown_method"):
        segment(voxels, affine, landmarks, method="threshold")


def test_landmark_just_outside_image_is_used(phantom):
    voxels, affine, true_mask, landmarks = phantom
    slice_count = int((landmarks["Fundus"][2] - 4 - affine[2, 3]) / affine[2, 2])
    segmentation = segment(voxels[:, :, :slice_count], affine, landmarks)
    assert compute_dice(segmentation.mask, true_mask[:, :, :slice_count]) > 0.9


def test_missing_runtime_leaves_only_landmark_method(phantom, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.setitem(sys.modules, "totalsegmentator", None)
    assert select_method("auto", has_landmarks=True, has_corrections=False) == "landmarks"
    with assert_input_error("onnxruntime_not_installed") as error:
        stomach_ssm.segment(phantom.voxels, phantom.affine)
    assert "\n" not in str(error.value)


def test_real_cts_meet_dice_target(data_directory):
    scores, rng = [], np.random.default_rng(0)
    for path in sorted((data_directory / "ct").glob("*_ct.nii.gz")):
        mask_path = path.with_name(path.name.replace("_ct.", "_stomach."))
        landmarks = compute_reference_landmarks(read_scan(mask_path))
        segmentation = segment(*read_ct(path), add_landmark_noise(landmarks, rng))
        scores.append(compute_dice(segmentation.mask, read_ct(mask_path)[0] > 0))
    assert np.mean(scores) >= 0.87


@pytest.mark.parametrize("name", ["stomach.nii.gz", "stomach.seg.nrrd"])
def test_itk_reads_tilted_mask_position(name, example_mask, tmp_path):
    mask, affine = example_mask[0], example_mask[1].copy()
    affine[1, 2] = 0.73
    Segmentation(mask, affine, {}).write_mask(tmp_path / name)
    image = SimpleITK.ReadImage(tmp_path / name)
    indices = np.argwhere(SimpleITK.GetArrayFromImage(image).T)
    center_lps = image.TransformContinuousIndexToPhysicalPoint(indices.mean(axis=0))
    expected_ras = affine @ [*np.argwhere(mask).mean(axis=0), 1]
    assert center_lps == pytest.approx(expected_ras[:3] * [-1, -1, 1], abs=0.1)
    assert len(indices) == pytest.approx(mask.sum(), rel=0.002)
