"""From a CT to a report with no landmarks."""

import json

import numpy as np
import pytest
from PIL import Image

from stomach_ssm import read_ct, segment
from stomach_ssm.segmentation.outline import OUTLINE_COLOR
from support.assertions import assert_input_error, compute_dice, get_finding_codes
from support.commands import run_command
from support.files import read_csv_rows, write_nifti

pytest.importorskip("onnxruntime")


def read_finding_codes(output_directory):
    summary = json.loads((output_directory / "fit.json").read_text())
    return {finding["code"] for finding in summary["findings"]}


def test_fit_segments_ct_on_any_grid(example_ct, tmp_path):
    ct, true_mask = example_ct
    # Slices first, and the left-right axis reversed.
    reindexing = np.array(
        [[0, -1, 0, len(true_mask) - 1], [0, 0, 1, 0], [1, 0, 0, 0], [0, 0, 0, 1]]
    )
    voxels, true_mask = (array[::-1].transpose(2, 0, 1) for array in (ct.values, true_mask))
    ct_path = write_nifti(tmp_path / "scan.nii", voxels, ct.affine @ reindexing)
    assert run_command("fit", ct_path, "--method", "network", "--no-refine", "-o", tmp_path) == 0
    assert compute_dice(read_ct(tmp_path / "stomach.seg.nrrd")[0] > 0, true_mask) > 0.94
    assert read_finding_codes(tmp_path) == {"segmented_by_network"}
    assert b"StomachSSM.Method:network" in (tmp_path / "stomach.seg.nrrd").read_bytes()
    is_outline = (np.array(Image.open(tmp_path / "stomach.outline.png")) == OUTLINE_COLOR).all(2)
    for row in np.array_split(is_outline, 3):
        assert all(tile.any() for tile in np.array_split(row, 4, axis=1))


def test_ct_without_stomach_is_rejected(example_ct):
    ct = example_ct[0]
    with assert_input_error("stomach_not_found"):
        segment(ct.values[:, :, :16], ct.affine, method="network")


def test_truncated_stomach_is_flagged(example_ct):
    ct, true_mask = example_ct
    slice_count = int(np.quantile(np.nonzero(true_mask)[2], 0.75))
    segmentation = segment(ct.values[:, :, :slice_count], ct.affine, method="network")
    assert "cut_off" in get_finding_codes(segmentation)
    assert compute_dice(segmentation.mask, true_mask[:, :, :slice_count]) > 0.88


@pytest.mark.parametrize("shift", [0, 5])
def test_mask_is_judged_against_ct_without_header_flag(shift, example_ct, tmp_path):
    ct, true_mask = example_ct
    ct_path = write_nifti(tmp_path / "ct.nii", ct.values, ct.affine)
    mask_path = write_nifti(tmp_path / "mask.nii", np.roll(true_mask, shift, axis=0), ct.affine)
    assert run_command("fit", mask_path, "--ct", ct_path, "--no-refine", "-o", tmp_path) == 0
    assert ("unconfirmed_segmentation" in read_finding_codes(tmp_path)) == bool(shift)


def test_batch_segments_ct_without_landmarks(example_ct, tmp_path, tmp_path_factory):
    ct, true_mask = example_ct
    write_nifti(tmp_path / "a_ct.nii", ct.values, ct.affine)
    write_nifti(tmp_path / "b_ct.nii", ct.values[:, :, :16], ct.affine)
    output_directory = tmp_path_factory.mktemp("results")
    options = "--jobs", 1, "--method", "network", "--no-refine"
    assert run_command("batch", tmp_path, "-o", output_directory, *options) == 1
    rows = read_csv_rows(output_directory / "results.csv")
    assert {row["case"]: row["verdict"] for row in rows} == {"a": "good", "b": "failed"}
    assert compute_dice(read_ct(output_directory / "a/stomach.seg.nrrd")[0] > 0, true_mask) > 0.94
