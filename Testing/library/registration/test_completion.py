import numpy as np
import pytest

from network_training.augmentation import (
    apply_pose,
    reslice_surface,
    sample_random_pose,
    truncate_mask,
)
from stomach_ssm import Scan, Solver, Surface, fit
from stomach_ssm.fitting.serialization import deserialize_fit, serialize_fit
from stomach_ssm.geometry.voxels import compute_bounding_box
from support.assertions import get_finding_codes
from support.files import read_stomach_mask


@pytest.fixture(scope="module")
def truncated_fit(example_mask):
    return fit(Scan.from_mask(truncate_mask(*example_mask, 0.2), example_mask[1]))


def test_truncated_stomach_is_completed_with_local_uncertainty(truncated_fit, example_surface):
    measurements = truncated_fit.measurements
    is_observed = truncated_fit.scan.point_cloud.compute_observed_mask(
        truncated_fit.refined.vertices
    )
    assert (truncated_fit.verdict, get_finding_codes(truncated_fit)) == ("check", {"cut_off"})
    assert measurements["seen_volume_ml"] == pytest.approx(
        0.8 * example_surface.volume_ml, rel=0.03
    )
    assert measurements["volume_ml"] == pytest.approx(example_surface.volume_ml, rel=0.07)
    assert (
        measurements["volume_low_ml"] < example_surface.volume_ml < measurements["volume_high_ml"]
    )
    assert truncated_fit.refined_distances.symmetric_mean_mm < 0.3
    uncertainty_mm = truncated_fit.completion.uncertainty_mm
    assert uncertainty_mm[~is_observed].mean() > 2 * uncertainty_mm[is_observed].mean()
    restored_fit = deserialize_fit(serialize_fit(truncated_fit))
    assert restored_fit.measurements["volume_low_ml"] == measurements["volume_low_ml"]
    assert restored_fit.scan.is_truncated


def test_completion_agrees_across_input_representations(truncated_fit, example_mask):
    mask, surface = truncate_mask(*example_mask, 0.2), truncated_fit.scan.surface
    cropped_scan = Scan.from_mask(mask[:, :, : compute_bounding_box(mask)[2].stop], example_mask[1])
    is_cap = surface.face_centers[:, 2] > surface.vertices[:, 2].max() - 0.01
    open_scan = Scan.from_surface(Surface(surface.vertices, surface.faces[~is_cap]))
    for scan in (
        cropped_scan,
        Scan.from_surface(apply_pose(surface, sample_random_pose(1))),
        open_scan,
    ):
        assert fit(scan).measurements["volume_ml"] == pytest.approx(
            truncated_fit.measurements["volume_ml"], rel=0.04
        )


def test_unobserved_landmark_guides_completion(truncated_fit, true_landmarks):
    guided_fit = fit(truncated_fit.scan.with_landmarks({"Fundus": true_landmarks["Fundus"]}))
    assert get_finding_codes(guided_fit) == {"cut_off"}
    assert guided_fit.refined.find_closest_points(true_landmarks["Fundus"][None])[0] < 3


def test_pytorch3d_completion_matches_gauss_newton(truncated_fit, torch_python):
    torch_fit = fit(truncated_fit.scan, solver=Solver("pytorch3d", torch_python))
    assert torch_fit.measurements["volume_ml"] == pytest.approx(
        truncated_fit.measurements["volume_ml"], rel=0.05
    )


def test_truncated_validation_volume_error_and_coverage(data_directory):
    relative_errors, coverage_flags = [], []
    for path in sorted((data_directory / "validation").glob("*.nii.gz")):
        mask, affine = read_stomach_mask(path)
        complete_scan = Scan.from_mask(mask, affine)
        assert not complete_scan.is_truncated
        assert not reslice_surface(complete_scan.surface, 5).is_truncated
        true_ml = complete_scan.surface.volume_ml
        measurements = fit(Scan.from_mask(truncate_mask(mask, affine, 0.2), affine)).measurements
        relative_errors.append(abs(measurements.get("volume_ml", 0) / true_ml - 1))
        coverage_flags.append(
            measurements.get("volume_low_ml", 0) < true_ml < measurements.get("volume_high_ml", 0)
        )
    assert np.median(relative_errors) <= 0.05
    assert np.mean(coverage_flags) >= 0.85
