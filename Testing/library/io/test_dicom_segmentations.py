"""Reading DICOM SEG and RTSTRUCT."""

import numpy as np
import pytest

from stomach_ssm import read_scan
from stomach_ssm.batch.cases import discover_cases
from stomach_ssm.fitting.scan_loader import read_segmentation
from support.assertions import assert_input_error, assert_surfaces_close, get_finding_codes
from support.dicom import (
    make_code_sequence,
    make_ct_slices,
    make_item,
    make_rtstruct,
    make_seg,
    save_instance,
    save_series,
)
from support.factories import make_ball_mask

pytestmark = pytest.mark.numpy1

# The 27 x 25 pixels of a frame do not fill a whole number of bytes.
BALL = np.pad(make_ball_mask(10), [(2, 0), (0, 0), (6, 6)])
AFFINE = np.array([[0, 1.5, 0, -5], [-1.2, 0, 0.3, 6], [0, 0, 2, 100], [0, 0, 0, 1]])
AXIAL_AFFINE = np.diag([-1.0, -1, 2, 1])


def list_voxel_centers(mask, affine):
    return sorted((np.argwhere(mask) @ affine[:3, :3].T + affine[:3, 3]).round(2).tolist())


def read_voxel_centers(path, ct_path=None, name=None):
    label_map = read_segmentation(path, ct_path)
    return list_voxel_centers(*label_map.extract_mask(label_map.select_stomach_segment(name=name)))


@pytest.mark.parametrize("segmentation_type", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_seg_gives_the_voxels_of_each_segment(segmentation_type, tmp_path):
    other = np.zeros_like(BALL)
    other[0, 0, [*range(8), *range(9, 20), 35]] = other[-1, -1, :8] = True
    dataset = make_seg({"Other": other, "STOMACH": BALL}, AFFINE, segmentation_type)
    path = save_instance(dataset, tmp_path / "no suffix")
    assert read_voxel_centers(path) == list_voxel_centers(BALL, AFFINE)
    assert read_voxel_centers(path, name="other") == list_voxel_centers(other, AFFINE)


@pytest.mark.parametrize("code", [("69695003", "SCT"), ("T-57000", "SRT")])
def test_seg_stomach_is_found_by_its_code(code, example_mask, scan, tmp_path):
    mask, affine = example_mask
    dataset = make_seg({"Segment_1": mask[::-1], "Segment_2": mask}, affine)
    with assert_input_error("segment_not_found", "Segment_2"):
        read_scan(save_instance(dataset, tmp_path / "a.dcm"), segment="x")
    dataset.SegmentSequence[1].SegmentedPropertyTypeCodeSequence = make_code_sequence(*code)
    actual = read_scan(save_instance(dataset, tmp_path / "a.dcm"))
    assert_surfaces_close(actual.surface, scan.surface)
    assert not actual.findings


def test_ct_supplies_missing_slices_and_gaps(tmp_path):
    slices = make_ct_slices(BALL, AFFINE)
    for name, missing_indices in (("one", {18}), ("many", set(range(16, 22)))):
        indices = sorted(set(range(len(slices))) - missing_indices)
        save_series([slices[index] for index in indices], tmp_path / name)
        save_instance(
            make_seg({"a": BALL}, AFFINE, slice_indices=indices), tmp_path / f"{name}.dcm"
        )
    centers = read_voxel_centers(tmp_path / "one.dcm", tmp_path / "one")
    assert len(centers) == pytest.approx(BALL.sum(), rel=0.005)
    with assert_input_error("slice_gap"):
        read_scan(tmp_path / "many.dcm", ct=tmp_path / "many")


def test_seg_selects_its_acquisition_and_rejects_another_ct(tmp_path):
    slices = make_ct_slices(BALL, AFFINE)
    save_series(slices, tmp_path / "ct/a")
    save_series(make_ct_slices(BALL, AFFINE, FrameOfReferenceUID="1.9"), tmp_path / "ct/b")
    path = save_instance(make_seg({"a": BALL}, AFFINE), tmp_path / "a.dcm")
    assert read_segmentation(path, tmp_path / "ct").shape == BALL.shape
    with assert_input_error("ct_mismatch"):
        read_scan(path, ct=tmp_path / "ct/b")


def make_square(low, high, height_mm):
    return np.array(
        [[x, y, height_mm] for x, y in ((low, low), (high, low), (high, high), (low, high))]
    )


@pytest.mark.parametrize(
    ("squares", "contour_type", "expected_pixel_count"),
    [
        ([(1.5, 21.5), (5.5, 15.5)], "CLOSED_PLANAR", 400 - 100),
        ([(15.5, 5.5), (1.5, 21.5), (8.5, 10.5)], "CLOSED_PLANAR", 400 - 100 + 4),
        ([(1.5, 21.5), (5.5, 15.5)] * 2, "CLOSED_PLANAR", 400 - 100),
        ([(1.5, 5.5), (8.5, 10.5)], "CLOSED_PLANAR", 16 + 4),
        ([(1.5, 11.5), (6.5, 16.5)], "CLOSED_PLANAR", 200 - 25),
        ([(1.5, 11.5), (6.5, 16.5)], "CLOSEDPLANAR_XOR", 200 - 50),
        # Traced through the centers of the boundary pixels.
        ([(2, 21), (5, 16)], "CLOSED_PLANAR", 400 - 100),
    ],
)
def test_contours_combine_on_a_slice(squares, contour_type, expected_pixel_count, tmp_path):
    contours = [make_square(*square, z) for z in (10, 12, 14) for square in squares]
    path = save_instance(make_rtstruct({"a": contours}, contour_type), tmp_path / "a.dcm")
    ct_path = save_series(make_ct_slices(BALL[:, :, :12], AXIAL_AFFINE), tmp_path / "ct")
    assert len(read_voxel_centers(path, ct_path)) == 3 * expected_pixel_count


@pytest.mark.parametrize("heights_mm", [np.arange(-38.5, 40, 3), np.r_[-39:0:2, 1.5:40:4]])
@pytest.mark.parametrize("tilt", [0, 0.3])
def test_rtstruct_without_ct_gives_the_contoured_ball(heights_mm, tilt, tmp_path):
    angles, center = np.linspace(0, 2 * np.pi, 90, endpoint=False), np.array([30, -20, 500])
    rotation = np.array(
        [[1, 0, 0], [0, np.cos(tilt), -np.sin(tilt)], [0, np.sin(tilt), np.cos(tilt)]]
    )
    contours = [
        center
        + np.column_stack([r * np.cos(angles), r * np.sin(angles), 0 * angles + z]) @ rotation
        for z, r in zip(heights_mm, np.sqrt(40**2 - heights_mm**2), strict=True)
    ]
    dataset = make_rtstruct({"Stomach_PRV": contours[:5], "Magen": contours, "Empty": []})
    dataset.RTROIObservationsSequence = [
        make_item(
            ReferencedROINumber=1, RTROIIdentificationCodeSequence=make_code_sequence("7148", "FMA")
        )
    ]
    scan = read_scan(save_instance(dataset, tmp_path / "a.dcm"))
    assert scan.surface.volume_ml == pytest.approx(4 / 3 * np.pi * 4**3, rel=0.015)
    assert scan.surface.center == pytest.approx(center * [-1, -1, 1], abs=0.7)
    assert "dropped_pieces" not in get_finding_codes(scan)


@pytest.mark.parametrize("kept_fraction", [0.1, 0.5, 0.95])
def test_truncated_seg_is_rejected(kept_fraction, tmp_path):
    path = save_instance(make_seg({"a": BALL}, AFFINE), tmp_path / "a.dcm")
    path.write_bytes(path.read_bytes()[: int(kept_fraction * path.stat().st_size)])
    with assert_input_error("damaged_file"):
        read_scan(path)


@pytest.mark.parametrize("is_undefined_length", [False, True])
def test_truncated_rtstruct_is_rejected(is_undefined_length, tmp_path):
    dataset = make_rtstruct({"a": [make_square(0.5, 20.5, z) for z in range(40)]})
    dataset["ROIContourSequence"].is_undefined_length = is_undefined_length
    content = save_instance(dataset, tmp_path / "a.dcm").read_bytes()
    for byte_count in range(2000, 2130, 5):
        (tmp_path / "a.dcm").write_bytes(content[:byte_count])
        with assert_input_error("damaged_file"):
            read_scan(tmp_path / "a.dcm")


def test_batch_pairs_each_ct_with_its_object(tmp_path):
    slices = make_ct_slices(BALL[:, :, :8], AFFINE)
    for patient, names in (("a", ["Liver", "Stomach"]), ("b", ["Stomach"] * 2), ("c", [])):
        save_series(slices, tmp_path / patient / "study/ct")
        for index, name in enumerate(names):
            save_instance(make_seg({name: BALL}, AFFINE), tmp_path / patient / f"study/{index}/1")
    save_instance(make_seg({"Stomach": BALL}, AFFINE), tmp_path / "d.dcm")
    cases = {case.name: case for case in discover_cases(tmp_path)}
    assert (cases["a"].scan_path, cases["a"].ct_path) == (tmp_path / "a/study/1/1", tmp_path / "a")
    assert "2 SEG or RTSTRUCT" in cases["b"].error_message
    assert cases["c"].is_ct_only
    assert cases["d"].scan_path == tmp_path / "d.dcm"
    assert read_voxel_centers(tmp_path / "a") == list_voxel_centers(BALL, AFFINE)
    with assert_input_error("intensity_image"):
        read_scan(tmp_path / "c")
