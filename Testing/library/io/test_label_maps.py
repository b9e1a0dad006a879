"""Reading label maps and selecting the stomach in them."""

import nibabel
import nrrd
import numpy as np
import pytest

from stomach_ssm import read_scan
from stomach_ssm.geometry.voxels import compute_bounding_box
from support.assertions import assert_input_error, assert_surfaces_close, get_finding_codes
from support.files import write_nifti

RAS_TO_LPS = np.diag([-1.0, -1, 1, 1])


def write_nrrd(path, voxels, affine, segments=(), space="left-posterior-superior"):
    matrix = RAS_TO_LPS @ affine if space.startswith("left") else affine
    layer_axis = [[np.nan] * 3] if voxels.ndim == 4 else []
    header = {
        "space": space,
        "space directions": np.array([*layer_axis, *matrix[:3, :3].T]),
        "space origin": matrix[:3, 3],
    }
    for index, segment in enumerate(segments):
        for key, value in zip(("Name", "Layer", "LabelValue"), segment, strict=True):
            header[f"Segment{index}_{key}"] = value
    nrrd.write(str(path), voxels.astype(np.uint8), header, compression_level=1)
    return path


@pytest.mark.parametrize(
    "encode_mask",
    [
        lambda mask: mask.astype(np.uint8) * 255,
        lambda mask: mask.astype(np.int16) * 1000,
        lambda mask: mask.astype(np.float32) * 0.99999,
        lambda mask: mask.astype(np.uint8)[..., None],
    ],
)
def test_single_label_needs_no_selection(encode_mask, example_mask, scan, tmp_path):
    path = write_nifti(tmp_path / "Magen ü.NII", encode_mask(example_mask[0]), example_mask[1])
    assert_surfaces_close(read_scan(path).surface, scan.surface)


@pytest.mark.parametrize("seed", range(3))
def test_surface_is_independent_of_axis_order(seed, example_mask, scan, tmp_path):
    rng = np.random.default_rng(seed)
    image = nibabel.Nifti1Image(example_mask[0].astype(np.uint8), example_mask[1])
    reoriented = image.as_reoriented(np.column_stack([rng.permutation(3), rng.choice([-1, 1], 3)]))
    nibabel.save(reoriented, tmp_path / "reoriented.nii.gz")
    assert_surfaces_close(read_scan(tmp_path / "reoriented.nii.gz").surface, scan.surface)


@pytest.mark.parametrize(
    "file_format", ["nifti", "left-posterior-superior", "right-anterior-superior"]
)
def test_sheared_grid_uses_full_affine(file_format, example_mask, scan, tmp_path):
    shear = np.array([[0.9, 0.2, 0, 5], [-0.2, 1, 0.3, -40], [0.1, 0, 1, 900], [0, 0, 0, 1]])
    mask, affine = example_mask[0], shear @ example_mask[1]
    if file_format == "nifti":
        path = write_nifti(tmp_path / "a.nii", mask, affine)
    else:
        path = write_nrrd(tmp_path / "a.nrrd", mask, affine, space=file_format)
    assert_surfaces_close(read_scan(path).surface, scan.surface.apply_affine(shear))


def test_stomach_segment_is_selected_by_name(example_mask, scan, tmp_path):
    mask, affine = example_mask
    segments = [("Liver", 0, 1), ("Stomach_1", 1, 1)]
    path = write_nrrd(tmp_path / "a.seg.nrrd", np.stack([~mask, mask]), affine, segments)
    assert_surfaces_close(read_scan(path).surface, scan.surface)
    assert read_scan(path, segment="liver").surface.volume_ml > 2 * scan.surface.volume_ml
    with assert_input_error("ambiguous_segment"):
        read_scan(path, label=1)


def test_non_ascii_segment_name(example_mask, scan, tmp_path):
    path = write_nrrd(tmp_path / "a.seg.nrrd", *example_mask, [("NAME", 0, 1)])
    path.write_bytes(path.read_bytes().replace(b"NAME", "Estômago 胃".encode(), 1))
    assert_surfaces_close(read_scan(path, segment="estômago 胃").surface, scan.surface)


def test_tight_crop_is_distinguished_from_truncation(example_mask, tmp_path):
    cropped_mask, segments = (
        example_mask[0][compute_bounding_box(example_mask[0])],
        [("stomach", 0, 1)],
    )
    assert not read_scan(write_nifti(tmp_path / "a.nii", cropped_mask, example_mask[1])).findings
    truncated_path = write_nrrd(
        tmp_path / "a.seg.nrrd", cropped_mask[:, :, :-15], example_mask[1], segments
    )
    assert get_finding_codes(read_scan(truncated_path)) == {"cut_off"}


def test_gzip_checksum_is_verified(example_mask, tmp_path):
    path = write_nifti(tmp_path / "a.nii.gz", *example_mask)
    content = bytearray(path.read_bytes())
    content[-6] ^= 1
    path.write_bytes(content)
    with assert_input_error("damaged_file"):
        read_scan(path)


def test_empty_stomach_segment_is_rejected(example_mask, tmp_path):
    path = write_nrrd(tmp_path / "a.seg.nrrd", *example_mask, [("liver", 0, 1), ("stomach", 0, 2)])
    with assert_input_error("segment_not_found"):
        read_scan(path)


def test_ambiguous_labels_are_listed_with_volumes(example_mask, scan, tmp_path):
    voxels = example_mask[0].astype(np.uint8) * 7
    voxels[:10, :10, :10] = 2
    path = write_nifti(tmp_path / "a.nii", voxels, example_mask[1])
    with assert_input_error("ambiguous_segment", r"label 2: 2 ml, label 7: \d+ ml") as raised:
        read_scan(path)
    assert raised.value.parameters == ("label", "segment")
    with assert_input_error("segment_not_found", match="label 3"):
        read_scan(path, label=3)
    assert_surfaces_close(read_scan(path, label=7).surface, scan.surface)


@pytest.mark.parametrize(("cube_size", "severity"), [(2, "note"), (22, "check")])
def test_small_components_are_dropped_and_cavities_filled(
    cube_size, severity, example_mask, scan, tmp_path
):
    mask = np.pad(example_mask[0], [(0, 30), (0, 0), (0, 0)])
    mask[-cube_size - 1 : -1, 1 : cube_size + 1, 1 : cube_size + 1] = True
    interior_index = (
        np.argwhere(example_mask[0][len(example_mask[0]) // 3]).mean(axis=0).astype(int)
    )
    mask[(len(example_mask[0]) // 3, *interior_index)] = False
    cleaned_scan = read_scan(write_nifti(tmp_path / "a.nii", mask, example_mask[1]))
    assert [(finding.code, finding.severity) for finding in cleaned_scan.findings] == [
        ("dropped_pieces", severity)
    ]
    assert_surfaces_close(cleaned_scan.surface, scan.surface)


def test_truncated_stomach_is_flagged(example_mask, scan, tmp_path):
    path = write_nifti(tmp_path / "a.nii", example_mask[0][:, :, :-15], example_mask[1])
    assert get_finding_codes(read_scan(path)) == {"cut_off"}
    assert get_finding_codes(scan) == set()


@pytest.mark.parametrize(
    ("voxels", "code"),
    [
        (np.zeros((9, 9, 9), np.uint8), "empty_segmentation"),
        (np.pad(np.ones((2, 2, 2), np.uint8), 2), "too_few_voxels"),
        (np.arange(-500, 500, dtype=np.int16).reshape(10, 10, 10), "intensity_image"),
        (np.linspace(0, 1, 1000).reshape(10, 10, 10), "intensity_image"),
        (np.ones((20, 20), np.uint8), "image_not_3d"),
        (np.ones((9, 9, 9, 3), np.uint8), "image_not_3d"),
    ],
)
def test_image_without_stomach_is_rejected(voxels, code, tmp_path):
    with assert_input_error(code):
        read_scan(write_nifti(tmp_path / "a.nii.gz", voxels, np.eye(4)))


def test_oversized_grid_is_rejected_from_header(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((3000, 3000, 3000))
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(100))
    with assert_input_error("image_too_large"):
        read_scan(tmp_path / "a.nii")


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd"])
def test_truncated_file_is_rejected(name, example_mask, tmp_path):
    path = (write_nrrd if name == "a.nrrd" else write_nifti)(tmp_path / name, *example_mask)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with assert_input_error("damaged_file"):
        read_scan(path)
