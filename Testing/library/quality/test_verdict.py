"""The findings and the verdict for valid, altered and invalid shapes."""

import numpy as np
import pytest

from network_training.augmentation import (
    apply_pose,
    inflate_surface,
    mirror_surface,
    scale_to_volume,
    truncate_mask,
)
from stomach_ssm import Pose, Scan, fit, read_scan
from stomach_ssm.quality.checks import (
    check_beta_range,
    check_self_intersections,
    check_volume_agreement,
)
from support.assertions import get_finding_codes
from support.factories import make_ball_mask


def test_example_has_no_findings(example_fit, scan):
    assert (example_fit.verdict, example_fit.findings) == ("good", ())
    assert example_fit.measurements["volume_ml"] == pytest.approx(scan.surface.volume_ml, rel=0.01)


@pytest.mark.parametrize("shape", [(35, 35, 35), (20, 30, 60), (15, 40, 80), (25, 25, 80)])
@pytest.mark.parametrize("components", [30, 100])
def test_box_is_not_good(shape, components):
    box = Scan.from_mask(np.pad(np.ones(shape, bool), 1), np.diag([2.0, 2, 2, 1]))
    assert fit(box, components=components).verdict != "good"


@pytest.mark.parametrize("spacing_mm", [(2, 2, 2), (4, 2, 1.3)])
def test_ellipsoid_is_not_good(spacing_mm):
    assert fit(Scan.from_mask(make_ball_mask(20), np.diag([*spacing_mm, 1.0]))).verdict != "good"


@pytest.mark.parametrize("volume_ml", [1000, 2000])
def test_distended_stomach_is_good(example_surface, volume_ml):
    for scan in (
        Scan(scale_to_volume(example_surface, volume_ml)),
        inflate_surface(example_surface, volume_ml),
    ):
        result = fit(scan)
        assert result.verdict == "good"
        assert result.measurements["volume_ml"] == pytest.approx(volume_ml, rel=0.03)


@pytest.mark.parametrize("scale", [0.001, 0.1, 10, 1000])
def test_wrong_units_fail_without_measurements(example_surface, scale):
    result = fit(Scan(example_surface.with_vertices(scale * example_surface.vertices)))
    assert (result.verdict, result.measurements) == ("failed", {})
    assert "wrong_size" in get_finding_codes(result)


@pytest.mark.parametrize("axis", range(3))
def test_mirrored_stomach_is_flagged(example_surface, axis):
    result = fit(Scan(mirror_surface(example_surface, axis)))
    assert "mirrored" in get_finding_codes(result)


def test_ras_lps_confusion_is_flagged(example_surface):
    result = fit(Scan(apply_pose(example_surface, Pose(np.diag([-1.0, -1, 1])))))
    assert (result.verdict, get_finding_codes(result)) == ("check", {"turned"})


def test_true_landmarks_are_good(scan, true_landmarks):
    assert fit(scan.with_landmarks(true_landmarks)).verdict == "good"


@pytest.mark.parametrize(
    "labels", [("GEJ", "Pylorus"), ("GEJ", "Fundus"), ("Incisura", "GreaterCurvature")]
)
def test_swapped_landmarks_are_flagged_and_ignored(labels, scan, example_fit, true_landmarks):
    first, second = labels
    swapped = {**true_landmarks, first: true_landmarks[second], second: true_landmarks[first]}
    result = fit(scan.with_landmarks(swapped))
    assert (result.verdict, get_finding_codes(result)) == ("check", {"landmarks_swapped"})
    assert result.distances.symmetric_mean_mm < 1.1 * example_fit.distances.symmetric_mean_mm


def test_outlier_landmarks_are_flagged(scan, true_landmarks):
    displaced_fit = fit(scan.with_landmarks({"Fundus": true_landmarks["Fundus"] + [0, 0, 60]}))
    assert (displaced_fit.verdict, get_finding_codes(displaced_fit)) == (
        "check",
        {"landmark_off_surface"},
    )
    mislabeled_fit = fit(scan.with_landmarks({"GEJ": true_landmarks["Pylorus"]}))
    assert (mislabeled_fit.verdict, get_finding_codes(mislabeled_fit)) == (
        "check",
        {"landmark_misplaced"},
    )


@pytest.mark.parametrize(
    ("label", "true_label"), [("Incisura", "GreaterCurvature"), ("GEJ", "Fundus")]
)
def test_mislabeled_landmark_is_ignored(label, true_label, scan, example_fit, true_landmarks):
    result = fit(scan.with_landmarks({label: true_landmarks[true_label]}))
    assert (result.verdict, get_finding_codes(result)) == ("check", {"landmark_misplaced"})
    assert np.array_equal(result.beta, example_fit.beta)


def test_volume_mismatch_is_flagged(scan):
    (finding,) = check_volume_agreement(
        scan.surface.with_vertices(1.02 * scan.surface.vertices), scan
    )
    assert finding.code == "volume_mismatch"


def test_too_few_modes_give_poor_fit(model):
    scan = Scan(model.instance([0, 0, 0, 2, -2, 2, -2, 2]))
    assert "poor_fit" in get_finding_codes(fit(scan, components=1, refine=False))
    assert fit(scan, components=8, refine=False).verdict == "good"


def test_beta_check_is_invariant_to_size(model):
    beta = np.zeros(30)
    beta[11] = 7
    (finding,) = check_beta_range(model, beta, 1.0)
    assert finding.code == "implausible_beta"
    assert "mode 12" in finding.message
    assert not list(check_beta_range(model, model.project(1.8 * model.mean), 1.8))


def test_self_intersection_names_region(model):
    surface, vertex_index = model.instance(), model.anatomy.landmark_vertices["Pylorus"]
    vertices = surface.vertices.copy()
    neighbor_index = model.anatomy.topology.adjacency[[vertex_index]].indices[0]
    vertices[vertex_index] += 2.5 * (vertices[neighbor_index] - vertices[vertex_index])
    (finding,) = check_self_intersections(model.anatomy, surface, surface.with_vertices(vertices))
    assert finding.code == "self_intersection"
    assert "refined" in finding.message
    assert "pylorus" in finding.message


@pytest.mark.parametrize("density", [0.28, 0.5, 0.95])
def test_noise_fails_without_full_meshing(density):
    mask = np.random.default_rng(0).random((128, 128, 60)) < density
    result = fit(Scan.from_mask(mask, np.diag([1.5, 1.5, 3, 1])))
    assert (result.verdict, result.measurements) == ("failed", {})
    assert len(result.scan.surface.faces) < 200_000


@pytest.mark.parametrize("is_operated", [False, True])
@pytest.mark.parametrize("label", [1, 3, 13])
def test_other_organ_fails_when_truncated_or_operated(data_directory, label, is_operated):
    result = fit(
        read_scan(data_directory / "train/amos_0013.nii.gz", label=label, operated=is_operated)
    )
    assert (result.verdict, result.measurements) == ("failed", {})


def test_gastrectomy_remnant_is_only_operated(example_mask):
    mask, affine = example_mask
    remnant = Scan.from_mask(truncate_mask(mask, affine, 0.5, (0, 0, -1)), affine).as_operated()
    assert get_finding_codes(fit(remnant)) == {"operated"}
