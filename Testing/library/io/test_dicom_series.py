"""CT series as scanners, archives and anonymizers write them."""

import copy
import os
import sys

import numpy as np
import pydicom
import pytest
import SimpleITK
from pydicom.uid import SecondaryCaptureImageStorage, generate_uid

from stomach_ssm import InputError, read_ct
from stomach_ssm.io.images import read_ct_image
from support.assertions import assert_input_error
from support.dicom import make_ct_slices, make_frame_groups, make_item, save_instance, save_series

pytestmark = pytest.mark.numpy1

VOXELS = np.random.default_rng(0).integers(-1000, 1000, (6, 5, 12))
# A tilted gantry.
AFFINE = np.array([[-0.8, 0, 0, -5], [0, -0.7, 0.6, -6], [0, 0, 3, 10], [0, 0, 0, 1]])


def assert_reads_original(path, expected_voxels=VOXELS, **options):
    voxels, affine = read_ct(path, **options)
    assert np.array_equal(voxels, expected_voxels)
    assert affine == pytest.approx(AFFINE, abs=2e-3)


SLICE_CHANGES = {
    "unchanged": lambda index: {},
    "zero spacing": lambda index: {"SpacingBetweenSlices": 0},
    "wrong spacing": lambda index: {"SpacingBetweenSlices": -7},
    "SOP class": lambda index: {"SOPClassUID": SecondaryCaptureImageStorage},
    "private SOP class": lambda index: {"SOPClassUID": "1.2.3.4"},
    "modality": lambda index: {"Modality": "OT"},
    "series UID": lambda index: {"SeriesInstanceUID": generate_uid()},
    "one instance UID": lambda index: {"SOPInstanceUID": "1.2", "InstanceNumber": None},
    "step and shoot": lambda index: {"AcquisitionNumber": index // 4},
    "jitter": lambda index: {"ImageOrientationPatient": [1, index * 1e-4, 0, 0, 1, 0]},
}


@pytest.mark.parametrize("change", SLICE_CHANGES)
def test_irrelevant_attributes_are_ignored(change, tmp_path):
    slices = make_ct_slices(VOXELS, AFFINE)
    for index, image in enumerate(slices):
        image.update(SLICE_CHANGES[change](index))
    assert_reads_original(save_series(slices, tmp_path))


def test_copies_and_localizer_are_dropped(tmp_path):
    slices = make_ct_slices(VOXELS, AFFINE)
    renamed_copy, localizer = copy.deepcopy(slices[:2])
    renamed_copy.SOPInstanceUID = generate_uid()
    localizer.ImageOrientationPatient = [1, 0, 0, 0, 0, -1]
    assert_reads_original(save_series([*slices, *slices, renamed_copy, localizer], tmp_path))


@pytest.mark.parametrize("is_implicit", [True, False])
def test_files_without_preamble_are_read(is_implicit, tmp_path):
    for index, image in enumerate(make_ct_slices(VOXELS, AFFINE)):
        with pydicom.filebase.DicomFile(tmp_path / str(index), "wb") as file:
            file.is_implicit_VR, file.is_little_endian = is_implicit, True
            pydicom.filewriter.write_dataset(file, image)
    assert_reads_original(tmp_path / "3")


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that are not UTF-8")
@pytest.mark.parametrize("compressor", ["JPEG", "JPEG2000"])
def test_compressed_series_in_latin1_directory_is_read(compressor, tmp_path):
    directory = tmp_path / os.fsdecode(b"M\xfcller")
    directory.mkdir()
    voxels = np.tile(VOXELS, (8, 8, 1))
    for index, image in enumerate(make_ct_slices(voxels, AFFINE, SpacingBetweenSlices=0)):
        pixels = SimpleITK.GetImageFromArray((voxels[:, :, index].T + 1024).astype(np.uint16))
        SimpleITK.WriteImage(pixels, tmp_path / "a.dcm", True, compressor=compressor)
        compressed = pydicom.dcmread(tmp_path / "a.dcm")
        assert compressed.file_meta.TransferSyntaxUID.is_compressed
        del image.PixelData
        compressed.update(image)
        compressed.save_as(directory / str(index))
    assert_reads_original(directory, voxels)


def make_multi_frame_ct(slice_indices):
    dataset = make_ct_slices(VOXELS, AFFINE)[0]
    dataset.update(make_frame_groups(AFFINE, slice_indices))
    for frame, index in zip(dataset.PerFrameFunctionalGroupsSequence, slice_indices, strict=True):
        rescale = make_item(RescaleSlope=1, RescaleIntercept=-1024 - index)
        frame.PixelValueTransformationSequence = [rescale]
    stored_values = (VOXELS + 1024 + np.arange(12)).T[slice_indices]
    dataset.PixelData = stored_values.astype("<u2").tobytes()
    return dataset


def test_frames_have_their_own_position_and_rescaling(tmp_path):
    dataset = make_multi_frame_ct(np.random.default_rng(0).permutation(12).tolist())
    assert_reads_original(save_instance(dataset, tmp_path / "ct.dcm"))
    del dataset.PerFrameFunctionalGroupsSequence
    with assert_input_error("missing_frame_positions"):
        read_ct(save_instance(dataset, tmp_path / "ct.dcm"))


@pytest.mark.parametrize("replacement", [b"5,0\\x", b"5.0 6"])
def test_malformed_position_is_an_input_error(replacement, tmp_path):
    path = save_instance(make_multi_frame_ct(list(range(12))), tmp_path / "ct.dcm")
    path.write_bytes(path.read_bytes().replace(b"5.0\\6", replacement))
    with pytest.raises(InputError, check=lambda error: "5" not in error.message):
        read_ct(path)


@pytest.mark.parametrize(
    ("attributes", "number"),
    [
        ({"AcquisitionNumber": 5}, 5),
        ({"SeriesInstanceUID": "1.2.9", "SeriesNumber": 7}, 7),
        ({"AcquisitionTime": "1200"}, 2),
        ({}, 2),
    ],
)
def test_acquisitions_are_listed_and_selected(attributes, number, tmp_path):
    common = {"SeriesInstanceUID": "1.2.8", "SeriesNumber": 1, "AcquisitionNumber": 1}
    slices = make_ct_slices(VOXELS[:, :, :9] // 2, AFFINE, **common)
    slices += make_ct_slices(VOXELS, AFFINE, **common | attributes)
    for index, image in enumerate(slices):
        image.InstanceNumber = index
        save_instance(image, tmp_path / f"Secret{index:02}")
    with assert_input_error("multiple_ct_series", rf"{number}: [^;]* 12 slices") as raised:
        read_ct(tmp_path)
    assert "Secret" not in str(raised.value)
    assert_reads_original(tmp_path, acquisition=number)
    assert_reads_original(tmp_path / "Secret20")
    with assert_input_error("acquisition_not_found"):
        read_ct(tmp_path, acquisition=99)


def test_uneven_slices_are_resampled_from_their_positions(tmp_path):
    heights_mm = np.arange(90)
    affine = np.diag([-1.0, -1, 1, 1])
    slices = make_ct_slices(np.broadcast_to(10 * heights_mm, (4, 4, 90)), affine)
    kept_heights_mm = [*range(0, 20, 2), *range(20, 50, 5), *range(70, 90, 2)]
    image = read_ct_image(save_series([slices[z] for z in kept_heights_mm], tmp_path))
    assert image.affine == pytest.approx(np.diag([-1, -1, 2, 1]))
    assert image.voxels[0, 0] == pytest.approx(10 * heights_mm[::2], abs=1.5)
    image.gaps.check_clearance(np.array([[0, 0, 0], [0, 0, 30]]))
    with assert_input_error("slice_gap", "25 mm"):
        image.gaps.check_clearance(np.array([[0, 0, 0], [0, 0, 40]]))


def test_truncated_slice_is_rejected(tmp_path):
    path = next(save_series(make_ct_slices(VOXELS, AFFINE), tmp_path).iterdir())
    path.write_bytes(path.read_bytes()[:-20])
    with assert_input_error("damaged_file"):
        read_ct(tmp_path)
