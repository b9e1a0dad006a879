"""Finding and repairing damage, on the synthetic example."""

import json

import numpy as np
import pytest

from network_training.augmentation import (
    apply_pose,
    mirror_surface,
    reslice_surface,
    sample_random_pose,
    scale_to_volume,
    truncate_mask,
)
from stomach_ssm import Scan, fit
from stomach_ssm.fitting.serialization import deserialize_fit, serialize_fit
from stomach_ssm.geometry.voxels import (
    compute_bounding_box,
    make_enclosing_grid,
    voxelize_surface,
)
from stomach_ssm.reporting.results import serialize_result_files
from support.assertions import get_finding_codes
from support.commands import run_command
from support.files import write_markups, write_nifti


@pytest.fixture(scope="module")
def grid(example_surface):
    """The example on a 2 mm grid with wide margins: its mask, affine and voxel centers."""
    center = example_surface.center
    enlarged = example_surface.with_vertices(center + 1.7 * (example_surface.vertices - center))
    shape, affine = make_enclosing_grid(enlarged, np.full(3, 2.0))
    points = np.moveaxis(np.indices(shape), 0, 3) @ affine[:3, :3].T + affine[:3, 3]
    return voxelize_surface(example_surface, shape, affine), affine, points


@pytest.fixture(scope="module")
def antrum_loss_fit(grid, true_landmarks):
    mask, affine, points = grid
    distances_mm = np.linalg.norm(points - true_landmarks["Pylorus"], axis=3)
    distances_mm += 4 * np.sin(points / 3).sum(axis=3)
    return fit(Scan.from_mask(mask & (distances_mm > np.quantile(distances_mm[mask], 0.2)), affine))


@pytest.fixture(scope="module")
def leak_fit(grid, true_landmarks, example_surface):
    mask, affine, points = grid
    outward = true_landmarks["GreaterCurvature"] - true_landmarks["Incisura"]
    center = true_landmarks["GreaterCurvature"] + 16 * outward / np.linalg.norm(outward)
    return fit(Scan.from_mask(mask | (np.linalg.norm(points - center, axis=3) < 24), affine))


def test_whole_stomach_is_not_repaired_and_has_bounds(example_fit, example_surface, true_landmarks):
    uncertainty = example_fit.uncertainty
    assert (example_fit.verdict, example_fit.repair, example_fit.completion) == ("good", None, None)
    low_ml, high_ml = uncertainty.intervals["volume_ml"]
    assert low_ml < example_surface.volume_ml < high_ml < 1.4 * low_ml
    assert uncertainty.landmark_radii_mm.keys() == true_landmarks.keys()
    for label, radius_mm in uncertainty.landmark_radii_mm.items():
        assert np.linalg.norm(example_fit.landmarks[label] - true_landmarks[label]) < radius_mm


def test_missing_antrum_is_located_and_completed(antrum_loss_fit, example_surface, true_landmarks):
    result, true_ml = antrum_loss_fit, example_surface.volume_ml
    assert result.verdict == "check"
    (message,) = (finding.message for finding in result.findings if finding.code == "missing_part")
    assert "antrum" in message or "pylorus" in message
    assert result.repair.removed_ml == 0
    assert result.measurements["volume_ml"] == pytest.approx(true_ml, rel=0.1)
    low_ml, high_ml = result.uncertainty.intervals["volume_ml"]
    assert low_ml < true_ml < high_ml
    low_ml, high_ml = result.uncertainty.intervals["antrum_ml"]
    assert low_ml < result.measurements["antrum_ml"] < high_ml
    ends = np.array([result.landmarks["Fundus"], result.landmarks["Pylorus"]])
    assert result.compute_observed_mask(ends).tolist() == [True, False]
    pylorus_error_mm = np.linalg.norm(ends[1] - true_landmarks["Pylorus"])
    assert pylorus_error_mm < result.uncertainty.landmark_radii_mm["Pylorus"]


def test_leak_is_left_out_and_mapped(leak_fit, example_surface):
    assert leak_fit.verdict == "check"
    assert "attached" in get_finding_codes(leak_fit)
    assert leak_fit.scan.surface.volume_ml > 1.12 * example_surface.volume_ml
    assert leak_fit.measurements["volume_ml"] == pytest.approx(example_surface.volume_ml, rel=0.06)
    surface, statuses = leak_fit.repair_map
    distances_mm = example_surface.compute_signed_distances(surface.vertices)
    assert np.median(distances_mm[statuses == 2]) > 10
    assert np.median(np.abs(distances_mm[statuses == 0])) < 1


def test_repair_survives_storage_and_reaches_the_files(leak_fit):
    restored = deserialize_fit(serialize_fit(leak_fit))
    assert restored.uncertainty == leak_fit.uncertainty
    assert restored.measurements["seen_volume_ml"] == pytest.approx(
        leak_fit.measurements["seen_volume_ml"], rel=1e-4
    )
    assert np.bincount(restored.repair_map[1]) == pytest.approx(
        np.bincount(leak_fit.repair_map[1]), abs=3
    )
    files = serialize_result_files(leak_fit)
    summary = json.loads(files["fit.json"])
    assert summary["repair"]["removed_ml"] == leak_fit.repair.removed_ml
    assert summary["uncertainty"] == leak_fit.uncertainty.to_dict()
    assert b"red is not stomach" in files["report.html"]


def test_repair_does_not_depend_on_size(leak_fit):
    surface = leak_fit.scan.surface
    result = fit(Scan(scale_to_volume(surface, 5 * surface.volume_ml)), refine=False)
    assert result.repair.removed_ml == pytest.approx(5 * leak_fit.repair.removed_ml, rel=0.02)


def test_thick_slices_and_tight_cropping_are_not_cuts(example_surface, example_mask):
    mask, affine = example_mask
    cropped = Scan.from_mask(mask[:, :, compute_bounding_box(mask)[2]], affine)
    for scan in (cropped, reslice_surface(example_surface, 10)):
        assert fit(scan, refine=False).completion is None


def test_turned_and_mirrored_whole_stomachs_are_not_repaired(example_surface):
    for surface, code in (
        (apply_pose(example_surface, sample_random_pose(1)), "turned"),
        (mirror_surface(example_surface, 0), "mirrored"),
    ):
        assert get_finding_codes(fit(Scan(surface), refine=False)) == {code}


def test_ct_restores_unlabeled_gas_and_ignores_other_gas(grid, example_surface):
    mask, affine, points = grid
    fluid = truncate_mask(mask, affine, 0.15, (0, 1, 0))
    ct = np.where(mask & ~fluid, -1000.0, 30.0)
    colon_center = example_surface.vertices[example_surface.vertices[:, 2].argmin()] - [0, 0, 19]
    ct[np.linalg.norm(points - colon_center, axis=3) < 15] = -1000
    result = fit(Scan.from_mask(fluid, affine).with_ct(ct, affine), refine=False)
    assert "missing_part" in get_finding_codes(result)
    assert result.repair.surface.volume_ml == pytest.approx(example_surface.volume_ml, rel=0.05)
    assert Scan.from_mask(mask, affine).with_ct(ct, affine).surface_with_gas is None


def test_ct_of_another_region_is_not_used(scan):
    affine = np.eye(4)
    affine[:3, 3] = 5000
    assert get_finding_codes(scan.with_ct(np.zeros((9, 9, 9)), affine)) == {"ct_not_used"}


def test_enforced_landmark_is_followed(scan, true_landmarks, tmp_path, grid):
    given = {"GEJ": true_landmarks["GreaterCurvature"]}
    rejected = fit(scan.with_landmarks(given), refine=False)
    assert "landmark_misplaced" in get_finding_codes(rejected)
    write_markups(given, given, tmp_path / "points.mrk.json")
    path = write_nifti(tmp_path / "mask.nii", *grid[:2])
    run_command(
        "fit", path, "--landmarks", tmp_path / "points.mrk.json", "--enforce-landmarks",
        "--no-refine", "-o", tmp_path / "out",
    )  # fmt: skip
    summary = json.loads((tmp_path / "out/fit.json").read_text(encoding="utf-8"))
    assert summary["settings"]["enforce_landmarks"]
    enforced = fit(scan.with_landmarks(given, enforce=True), refine=False)
    vertex_index = enforced.model.anatomy.landmark_vertices["GEJ"]
    rejected_mm, enforced_mm = (
        np.linalg.norm(result.surface.vertices[vertex_index] - given["GEJ"])
        for result in (rejected, enforced)
    )
    assert enforced_mm < 0.3 * rejected_mm
