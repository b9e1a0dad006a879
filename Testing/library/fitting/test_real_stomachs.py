"""Accuracy and verdicts on real stomachs and other organs."""

import json
import subprocess
import sys

import numpy as np
import pytest

from network_training.augmentation import (
    apply_pose,
    inflate_surface,
    reslice_surface,
    sample_random_pose,
)
from stomach_ssm import Scan, fit, read_ct, read_scan, write_results
from stomach_ssm.core.parallel import open_local_executor
from stomach_ssm.geometry.self_intersections import find_defective_faces
from stomach_ssm.training.cohort import OrganLabels, read_cohort
from support.assertions import assert_input_error, compute_max_distance, get_finding_codes
from support.files import write_markups, write_vtp


@pytest.fixture(scope="module")
def validation_paths(data_directory):
    return sorted((data_directory / "validation").glob("*.nii.gz"))


def test_validation_set_meets_accuracy_targets(validation_paths, score_surface, model, tmp_path):
    rows, verdicts = [], []
    for path in validation_paths:
        scan = read_scan(path, label=11)
        result = fit(scan)
        verdicts.append(result.verdict)
        # A repaired fit deliberately departs from its mask; their number is limited below.
        if result.completion:
            continue
        write_vtp(result.surface, tmp_path / "model.vtp")
        write_markups(result.landmarks, [], tmp_path / "landmarks.mrk.json")
        scores = score_surface(path, tmp_path / "model.vtp", tmp_path / "landmarks.mrk.json")
        # Given this agreement, the other two surfaces can use the library's own distances.
        assert result.distances.symmetric_mean_mm == pytest.approx(
            scores["symmetric_mean_mm"], rel=0.05
        )
        assert not len(find_defective_faces(result.refined, model.anatomy.topology))
        detailed_mm = fit(scan, components=100, refine=False).distances.symmetric_mean_mm
        refined_mm = result.refined_distances.symmetric_mean_mm
        rows.append((scores["symmetric_mean_mm"], detailed_mm, refined_mm, scores["gej_mm"]))
    default_mm, detailed_mm, refined_mm, gej_mm = np.array(rows).T
    assert default_mm.mean() <= 1.30
    assert default_mm.max() < 2.5
    assert detailed_mm.mean() <= 0.80
    assert refined_mm.mean() <= 0.40
    assert np.median(gej_mm) <= 6
    assert len(rows) >= 0.92 * len(verdicts)
    assert verdicts.count("good") >= 0.8 * len(verdicts)
    assert "failed" not in verdicts


@pytest.mark.parametrize("case_index", range(3, 70, 14))
def test_real_stomach_fits_when_moved_or_inflated(validation_paths, case_index):
    scan, pose = read_scan(validation_paths[case_index], label=11), sample_random_pose(case_index)
    original_fit, moved_fit = fit(scan), fit(Scan(apply_pose(scan.surface, pose)))
    assert (
        compute_max_distance(
            pose.apply_inverse(moved_fit.landmarks["GEJ"]), original_fit.landmarks["GEJ"]
        )
        < 2
    )
    inflated_fit = fit(inflate_surface(scan.surface, 1000 + 15 * case_index))
    assert inflated_fit.verdict != "failed"
    assert inflated_fit.refined_distances.symmetric_mean_mm < 0.5


@pytest.mark.parametrize("label", [6, 1, 3])
def test_other_organ_in_whole_image_is_not_good(data_directory, label):
    assert fit(read_scan(data_directory / "whole/btcv_0001.nii.gz", label=label)).verdict != "good"


@pytest.mark.parametrize("label", [1, 3, 4, 13], ids=["liver", "spleen", "pancreas", "kidney"])
def test_other_organ_is_flagged_and_not_a_sleeve(validation_paths, label):
    for path in validation_paths[::14]:
        result = fit(Scan(read_scan(path, label=label).surface), refine=False)
        assert get_finding_codes(result) & {"not_a_stomach", "unusual_shape"}


def test_custom_model_flags_well_fitted_kidney(data_directory, model):
    kidney = Scan(read_scan(data_directory / "train/flare24_testing_0141.nii.gz", label=13).surface)
    assert fit(kidney).verdict != "good"
    assert fit(kidney, model.truncate(100)).verdict == "check"


def test_thick_slices_are_rarely_classified_as_sleeve(validation_paths):
    scans = (
        reslice_surface(read_scan(path, label=11).surface, 8) for path in validation_paths[::7]
    )
    # A narrow, empty stomach can be classified as a sleeve.
    assert sum("operated" in get_finding_codes(fit(scan, refine=False)) for scan in scans) <= 1


def test_suggested_label_is_stomach(validation_paths):
    for path in validation_paths[::12]:
        with assert_input_error("ambiguous_segment", match=r"label 11\.$"):
            read_scan(path)


def test_failed_fit_reports_only_its_cause(data_directory):
    findings = fit(read_scan(data_directory / "whole/btcv_0001.nii.gz", label=6)).findings
    assert [finding.code for finding in findings] == ["not_a_stomach"]


def test_truncated_stomach_is_flagged(data_directory):
    assert "cut_off" in get_finding_codes(
        read_scan(data_directory / "truncated/totalseg_s0001.nii.gz")
    )


def test_atlas_mesh_is_fitted(data_directory):
    result = fit(read_scan(data_directory / "formats/bodyparts3d_stomach.obj"))
    assert result.verdict != "failed"
    assert result.refined_distances.symmetric_mean_mm < 0.4


def test_contact_landmarks_agree_with_scorer(data_directory, score_surface, model, tmp_path):
    paths = sorted((data_directory / "train").glob("*.nii.gz"))[1:8]
    for path in paths:
        (tmp_path / path.name).write_bytes(path.read_bytes())
    with open_local_executor() as executor:
        cases = read_cohort(tmp_path, OrganLabels(11, None, 10, 12), executor).cases
    write_results(fit(read_scan(paths[0], label=11).with_landmarks(cases[0].landmarks)), tmp_path)
    scores = score_surface(paths[0], tmp_path / "model.vtp", tmp_path / "landmarks.mrk.json")
    assert max(scores["gej_mm"], scores["pylorus_mm"]) < 2.5


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
@pytest.mark.parametrize(("name", "label"), [("btcv_0001", 7), ("flare24_tuning_0050", 11)])
def test_whole_image_fit_uses_under_600_mb(data_directory, score_surface, name, label, tmp_path):
    program = (
        "from stomach_ssm.cli.main import main; main(); print(open('/proc/self/status').read())"
    )
    path = data_directory / f"whole/{name}.nii.gz"
    arguments = ["fit", path, "--label", str(label), "-o", tmp_path]
    process = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True
    )
    assert int(process.stdout.split("VmHWM:")[1].split()[0]) < 600_000
    assert json.loads((tmp_path / "fit.json").read_text())["verdict"] == "good"
    if label == 7:
        assert score_surface(path, tmp_path / "refined.vtp", label=7)["symmetric_mean_mm"] < 0.4


def test_missing_lowest_slices_are_completed(data_directory):
    labels, affine = read_ct(data_directory / "validation/btcv_0001.nii.gz")
    mask = labels == 11
    whole_ml = Scan.from_mask(mask, affine).surface.volume_ml
    mask[:, :, : np.nonzero(mask)[2].min() + 7] = False
    result = fit(Scan.from_mask(mask, affine))
    assert "cut_off" in get_finding_codes(result)
    assert result.measurements["seen_volume_ml"] < result.measurements["volume_ml"]
    assert result.measurements["volume_ml"] == pytest.approx(whole_ml, rel=0.05)
