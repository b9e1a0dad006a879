"""Exported SEG and RTSTRUCT objects."""

import shutil
import subprocess

import numpy as np
import pydicom
import pytest
import SimpleITK
import trimesh
from skimage.measure import grid_points_in_poly

from stomach_ssm import read_scan
from stomach_ssm.export.exporter import export_result
from stomach_ssm.geometry.voxels import make_enclosing_grid, voxelize_surface
from stomach_ssm.io.coordinates import LPS_TO_RAS
from support.assertions import assert_input_error, compute_dice
from support.dicom import make_ct_slices, save_series

pytestmark = pytest.mark.numpy1


@pytest.fixture(scope="module")
def reference(example_fit, tmp_path_factory):
    """A CT with 1 mm pixels and uneven slices: its directory, slices, affine and true mask."""
    shape, affine = make_enclosing_grid(example_fit.refined, np.ones(3))
    indices = [*range(0, 60, 2), *range(60, shape[2], 3)]
    slices = make_ct_slices(np.zeros(shape, np.int16), affine, StudyID="1")
    slices = [slices[index] for index in indices]
    mask = voxelize_surface(example_fit.refined, shape, affine)[:, :, indices]
    return save_series(slices, tmp_path_factory.mktemp("ct")), slices, affine, mask


@pytest.fixture(scope="module")
def exported_paths(example_fit, reference, tmp_path_factory):
    directory = tmp_path_factory.mktemp("export")
    for name, options in (("seg", {}), ("rt", {"rtstruct": True}), ("regions", {"regions": True})):
        export_result(example_fit, directory / f"{name}.dcm", reference=reference[0], **options)
    return {path.stem: path for path in directory.iterdir()}


def compute_centroid(surface):
    return trimesh.Trimesh(surface.vertices, surface.faces, process=False).center_mass


def test_seg_frames_are_the_mask_on_their_source_slices(exported_paths, reference):
    _, slices, _, mask = reference
    dataset = pydicom.dcmread(exported_paths["seg"])
    frames = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(exported_paths["seg"])) > 0
    uids, actual = [image.SOPInstanceUID for image in slices], np.zeros_like(mask)
    for frame, groups in zip(frames, dataset.PerFrameFunctionalGroupsSequence, strict=True):
        source = groups.DerivationImageSequence[0].SourceImageSequence[0]
        index = uids.index(source.ReferencedSOPInstanceUID)
        position = groups.PlanePositionSequence[0].ImagePositionPatient
        assert position == slices[index].ImagePositionPatient
        actual[:, :, index] = frame.T
    assert compute_dice(actual, mask) > 0.999
    assert dataset.SegmentSequence[0].SegmentedPropertyTypeCodeSequence[0].CodeValue == "69695003"
    for keyword in ("PatientName", "PatientID", "StudyInstanceUID", "FrameOfReferenceUID"):
        assert dataset[keyword].value == slices[0][keyword].value


def test_contours_enclose_the_mask_on_their_source_slices(exported_paths, reference):
    _, slices, affine, mask = reference
    uids, actual = [image.SOPInstanceUID for image in slices], np.zeros_like(mask)
    to_index = np.linalg.inv(affine) @ LPS_TO_RAS
    for contour in pydicom.dcmread(exported_paths["rt"]).ROIContourSequence[0].ContourSequence:
        index = uids.index(contour.ContourImageSequence[0].ReferencedSOPInstanceUID)
        points = np.reshape(contour.ContourData, (-1, 3))
        assert points[:, 2] == pytest.approx(slices[index].ImagePositionPatient[2], abs=1e-3)
        pixels = points @ to_index[:2, :3].T + to_index[:2, 3]
        actual[:, :, index] ^= grid_points_in_poly(mask.shape[:2], pixels)
    assert compute_dice(actual, mask) > 0.999


@pytest.mark.parametrize("name", ["seg", "rt"])
@pytest.mark.parametrize("has_ct", [False, True])
def test_round_trip_keeps_the_stomach(name, has_ct, exported_paths, reference, example_fit):
    surface = read_scan(exported_paths[name], ct=reference[0] if has_ct else None).surface
    assert surface.volume_ml == pytest.approx(example_fit.refined.volume_ml, rel=0.01)
    assert compute_centroid(surface) == pytest.approx(
        compute_centroid(example_fit.refined), abs=0.5
    )


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="needs dciodvfy, from dicom3tools")
@pytest.mark.parametrize("name", ["seg", "rt", "regions"])
def test_dciodvfy_reports_no_error(name, exported_paths):
    report = subprocess.run(["dciodvfy", exported_paths[name]], capture_output=True).stderr
    assert b"Segmentation" in report or b"RTStructureSet" in report
    assert b"Error" not in report, report.decode(errors="replace")


def test_only_dicom_holds_identifiers_and_no_slice_is_replaced(example_fit, reference, tmp_path):
    for name in ("a.nii", "a.seg.nrrd"):
        export_result(example_fit, tmp_path / name, reference=reference[0])
        assert b"Secret" not in (tmp_path / name).read_bytes()
    slice_path = shutil.copy(next(reference[0].iterdir()), tmp_path / "slice.dcm")
    with assert_input_error("output_replaces_input"):
        export_result(example_fit, slice_path, reference=reference[0], overwrite=True)
