"""Real stomachs in the label map variants that occur in practice."""

import json

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
from scipy import ndimage

from network_training.augmentation import sample_random_pose, truncate_mask
from stomach_ssm import Scan, fit, read_scan
from stomach_ssm.geometry.voxels import make_enclosing_grid, voxelize_surface
from stomach_ssm.io.coordinates import RAS_TO_LPS
from support.assertions import (
    assert_input_error,
    assert_matches_reference,
    compute_max_distance,
    get_finding_codes,
)
from support.files import write_markups, write_nifti, write_vtp


def permute_axes(mask, affine):
    order = np.eye(4)[:, [2, 0, 1, 3]]
    flip = np.diag([-1.0, 1, 1, 1])
    flip[0, 3] = mask.shape[2] - 1
    return mask.transpose(2, 0, 1)[::-1], affine @ order @ flip


def add_isolated_voxels(mask, affine):
    mask = np.pad(mask, ((0, 200), (0, 200), (0, 150)))
    mask[-3:-1, -3:-1, -2] = mask[0, 0, 0] = True
    return mask, affine


STORAGE_VARIANTS = {
    "axes permuted and flipped": permute_axes,
    "a fourth axis": lambda mask, affine: (mask[..., None], affine),
    "floats": lambda mask, affine: (mask * np.float32(0.99999), affine),
    "0 and 255": lambda mask, affine: (mask * np.uint8(255), affine),
    "16 bits": lambda mask, affine: (mask * np.uint16(40000), affine),
    "0 and 0.5": lambda mask, affine: (mask * np.float32(0.5), affine),
    "distant isolated voxels": add_isolated_voxels,
    "an enclosed cavity": lambda mask, affine: (
        mask & ~truncate_mask(ndimage.binary_erosion(mask, iterations=3), affine, 0.7),
        affine,
    ),
    "a hollow shell": lambda mask, affine: (
        mask & ~ndimage.binary_erosion(mask, np.ones((3, 3, 3)), 2),
        affine,
    ),
}


@pytest.mark.parametrize("variant", STORAGE_VARIANTS)
def test_voxel_storage_does_not_change_surface(variant, real_mask, reference_fit, tmp_path):
    scan = read_scan(write_nifti(tmp_path / "é 胃.NII", *STORAGE_VARIANTS[variant](*real_mask)))
    assert scan.surface.volume_ml == pytest.approx(reference_fit.scan.surface.volume_ml, rel=1e-3)
    assert (
        reference_fit.scan.surface.find_closest_points(scan.surface.vertices[::50])[0].mean() < 0.01
    )
    assert {finding.severity for finding in scan.findings} <= {"note"}


def test_scaled_nifti_and_metaimage_are_read(real_mask, reference_fit, tmp_path):
    mask, affine = real_mask
    image = nibabel.Nifti1Image(mask.astype(float), affine, dtype=np.int16)
    nibabel.save(image, tmp_path / "scaled.nii.gz")
    for name in ("a.mha", "b.mhd"):
        itk_image = SimpleITK.ReadImage(write_nifti(tmp_path / "plain.nii", mask, affine))
        SimpleITK.WriteImage(itk_image, tmp_path / name, useCompression=True)
    for name in ("scaled.nii.gz", "a.mha", "b.mhd"):
        assert (
            compute_max_distance(
                read_scan(tmp_path / name).surface.center, reference_fit.scan.surface.center
            )
            < 1e-3
        )


@pytest.mark.parametrize("grid", ["oblique", "tilted", "rounded", "0.5 mm", "8 mm"])
def test_fit_is_independent_of_grid(grid, reference_fit, tmp_path):
    linear = {
        "oblique": sample_random_pose(3).rotation * [1.0, 1.0, 2.5],
        "tilted": [[1, 0, 0], [0, 1, 1.0], [0, 0, 2.5]],
        "rounded": sample_random_pose(4).rotation.round(2) * 1.5,
        "0.5 mm": np.diag([1, 1, 0.5]),
        "8 mm": np.diag([1, 1, 8]),
    }[grid]
    to_world = np.eye(4)
    to_world[:3, :3] = linear
    shape, inner = make_enclosing_grid(
        reference_fit.refined.apply_affine(np.linalg.inv(to_world)), np.ones(3)
    )
    image = nibabel.Nifti1Image(
        voxelize_surface(reference_fit.refined, shape, to_world @ inner).view(np.uint8),
        to_world @ inner,
    )
    image.set_qform(image.affine, 1)
    nibabel.save(image, tmp_path / "a.nii")
    assert_matches_reference(
        read_scan(tmp_path / "a.nii"), reference_fit, 1.0 if grid == "8 mm" else 0.4
    )


def test_conflicting_qform_is_flagged(real_mask, reference_fit, tmp_path):
    image = nibabel.Nifti1Image(real_mask[0].view(np.uint8), real_mask[1])
    image.set_qform(RAS_TO_LPS @ real_mask[1], 1)
    nibabel.save(image, tmp_path / "a.nii")
    scan = read_scan(tmp_path / "a.nii")
    assert (scan.findings[0].code, scan.findings[0].severity) == ("two_orientations", "check")
    assert compute_max_distance(scan.surface.center, reference_fit.scan.surface.center) < 1e-3


def test_stomach_label_is_suggested_among_organs(data_directory):
    for name, label in (("btcv_0001", 7), ("flare24_tuning_0050", 11)):
        with assert_input_error("ambiguous_segment", match=rf"label 1: \d+ ml.* label {label}\.$"):
            read_scan(data_directory / f"whole/{name}.nii.gz")


def test_segment_is_selected_by_terminology_code(real_mask, reference_fit, tmp_path):
    mask, affine = real_mask
    terminology_tag = (
        "TerminologyEntry:list~SCT^123037004^Anatomical Structure~SCT^69695003^Stomach~^^|"
    )
    header = {
        "space": "right-anterior-superior",
        "space directions": [[np.nan] * 3, *affine[:3, :3].T],
        "space origin": affine[:3, 3],
    }
    for layer, name in enumerate(["Segment_1", "Magen"]):
        fields = {
            "Name": name,
            "Layer": layer,
            "LabelValue": 1,
            "Tags": terminology_tag if layer else "",
        }
        header.update({f"Segment{layer}_{key}": value for key, value in fields.items()})
    nrrd.write(str(tmp_path / "a.seg.nrrd"), np.stack([~mask, mask]).view(np.uint8), header)
    assert (
        compute_max_distance(
            read_scan(tmp_path / "a.seg.nrrd").surface.center, reference_fit.scan.surface.center
        )
        < 1e-3
    )


def test_tunnels_are_closed(real_mask, reference_fit):
    mask, affine = real_mask
    mask = mask.copy()
    i, j, _ = np.unravel_index(ndimage.distance_transform_edt(mask).argmax(), mask.shape)
    mask[i - 3 : i + 3, j - 3 : j + 3] = False
    assert_matches_reference(Scan.from_mask(mask, affine), reference_fit)


def test_open_ended_wall_mask_is_filled_and_flagged(real_mask, reference_fit):
    mask, affine = real_mask
    wall_mask = mask & ~ndimage.binary_erosion(mask, np.ones((3, 3, 3)), 2)
    voxels = np.argwhere(wall_mask)
    for label in ("GEJ", "Pylorus"):
        is_near_landmark = (
            np.linalg.norm(
                voxels @ affine[:3, :3].T + affine[:3, 3] - reference_fit.landmarks[label], axis=1
            )
            < 10
        )
        wall_mask[tuple(voxels[is_near_landmark].T)] = False
    result = fit(Scan.from_mask(wall_mask, affine))
    assert (result.verdict, "filled" in get_finding_codes(result)) == ("check", True)
    assert result.measurements["volume_ml"] == pytest.approx(
        reference_fit.measurements["volume_ml"], rel=0.03
    )


def test_defective_masks_are_flagged(real_mask):
    mask, affine = real_mask
    split_mask = mask.copy()
    split_mask[:, :, int(np.median(np.nonzero(mask)[2]))] = False
    assert "dropped_pieces" in get_finding_codes(fit(Scan.from_mask(split_mask, affine)))
    truncated_fit = fit(Scan.from_mask(truncate_mask(mask, affine, 0.2, (0, 1, 0)), affine))
    assert (truncated_fit.verdict, truncated_fit.findings[0].code) == ("check", "missing_part")
    mirrored = fit(Scan.from_mask(mask[::-1], affine))
    assert any(
        "situs inversus" in finding.message and "header" in finding.message
        for finding in mirrored.findings
    )


@pytest.mark.parametrize("neighbor_label", [10, 12])
@pytest.mark.parametrize("case_index", [60, 100])
def test_attached_intestine_is_flagged(data_directory, case_index, neighbor_label):
    image = nibabel.load(sorted((data_directory / "train").glob("*.gz"))[case_index])
    labels = np.asanyarray(image.dataobj)
    assert fit(Scan.from_mask(labels == 11, image.affine), refine=False).verdict == "good"
    merged_mask = ndimage.binary_closing(np.isin(labels, [11, neighbor_label])) | (labels == 11)
    assert fit(Scan.from_mask(merged_mask, image.affine)).verdict != "good"


def test_landmarks_in_utf16_duplicated_or_of_another_patient(
    reference_fit, data_directory, tmp_path
):
    write_markups(reference_fit.landmarks, reference_fit.landmarks, path := tmp_path / "a.MRK.JSON")
    document = json.loads(path.read_text())
    points = document["markups"][0]["controlPoints"]
    points += [{**points[0], "label": "GE junction"}]
    path.write_text(json.dumps(document), encoding="utf-16")
    write_vtp(reference_fit.refined, tmp_path / "a.vtp")
    assert (
        compute_max_distance(
            read_scan(tmp_path / "a.vtp", landmarks=path).landmarks["GEJ"],
            reference_fit.landmarks["GEJ"],
        )
        < 1e-6
    )
    other_scan = read_scan(
        data_directory / "validation/flare22_0009.nii.gz", label=11, landmarks=path
    )
    assert fit(other_scan).verdict == "check"
