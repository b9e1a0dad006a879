"""Reading speed against pydicom and highdicom, and the accuracy of export round trips.

Usage: formats.py LABEL_MAP [DICOM_DIRECTORY]. The stomach has label 11. Every SEG, RTSTRUCT and CT
series below the optional directory is read too.
"""

import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import highdicom
import numpy as np
import pydicom
from scipy import ndimage

sys.path.append(str(Path(__file__).parents[1]))

from stomach_ssm import InputError, fit, read_ct, read_scan
from stomach_ssm.export.exporter import export_result
from stomach_ssm.fitting.scan_loader import read_segmentation
from stomach_ssm.geometry.mask_contours import extract_mask_contours
from stomach_ssm.geometry.voxels import make_enclosing_grid, voxelize_surface
from stomach_ssm.io.coordinates import RAS_TO_LPS
from stomach_ssm.io.dicom.derived import LabeledSlices
from stomach_ssm.io.dicom.files import list_dicom_files, read_modality
from stomach_ssm.io.dicom.seg_writer import serialize_seg
from stomach_ssm.io.dicom.series import select_acquisition
from stomach_ssm.io.masks import SegmentDescription
from support.assertions import compute_dice
from support.dicom import make_ct_slices, make_rtstruct, save_instance, save_series


def measure_cpu_seconds(action, *arguments, **options):
    start = time.process_time()
    action(*arguments, **options)
    return time.process_time() - start


def load_with_pydicom(path):
    """Decode the pixels and their positions, or the contour points, without building a volume."""
    dataset = pydicom.dcmread(path)
    if dataset.Modality == "SEG":
        frames = dataset.PerFrameFunctionalGroupsSequence
        positions = [frame.PlanePositionSequence[0].ImagePositionPatient for frame in frames]
        return dataset.pixel_array, positions
    rois = dataset.ROIContourSequence
    return [np.array(item.ContourData) for roi in rois for item in roi.ContourSequence]


def report_read_times(path):
    readers = {"ours": read_segmentation, "pydicom": load_with_pydicom}
    if read_modality(path) == "SEG":
        readers["highdicom"] = lambda path: highdicom.seg.segread(path).pixel_array
    for name, reader in readers.items():
        print(f"  {name} {min(measure_cpu_seconds(reader, path) for _ in range(3)):.3f} s", end="")
    print()


def report_round_trips(result, directory):
    shape, affine = make_enclosing_grid(result.refined, np.ones(3))
    expected = voxelize_surface(result.refined, shape, affine)
    ct_path = save_series(make_ct_slices(np.zeros(shape, np.int16), affine), directory / "ct")
    for name in ("a.stl", "a.vtk", "a.nii.gz", "a.seg.nrrd", "seg.dcm", "rt.dcm"):
        path, is_rtstruct = directory / name, name == "rt.dcm"
        seconds = measure_cpu_seconds(
            export_result, result, path, reference=ct_path, rtstruct=is_rtstruct
        )
        actual = voxelize_surface(read_scan(path).surface, shape, affine)
        offset = np.subtract(*map(ndimage.center_of_mass, (actual, expected)))
        print(
            f"{name}: Dice {compute_dice(actual, expected):.4f}, "
            f"offset {np.linalg.norm(offset):.3f} mm, written in {seconds:.2f} s"
        )
    print(f"a.vtu: {measure_cpu_seconds(export_result, result, directory / 'a.vtu'):.2f} s")


def write_large_objects(result, segment_count, directory):
    """Return the paths of a SEG and an RTSTRUCT with copies of the stomach, at 512 x 512."""
    shape, affine = make_enclosing_grid(result.refined, np.array([0.8, 0.8, 2.5]))
    mask = voxelize_surface(result.refined, (512, 512, shape[2]), affine)
    to_lps = (RAS_TO_LPS @ affine)[:3]
    contours = [
        np.insert(pixels, [2, 2], [index, 1], axis=1) @ to_lps.T
        for index in range(shape[2])
        for pixels in extract_mask_contours(mask[:, :, index])
    ]
    names = [f"Organ {index}" for index in range(segment_count)]
    rtstruct_path = save_instance(make_rtstruct(dict.fromkeys(names, contours)), directory / "rt")
    labels = np.zeros(mask.shape, np.uint8)
    for index in range(segment_count):
        labels[np.roll(mask, (170 * (index % 3), 128 * (index // 3)), (0, 1))] = index + 1
    ct = select_acquisition(save_series(make_ct_slices(mask, affine), directory / "large_ct"))
    segments = list(map(SegmentDescription, names))
    slices = LabeledSlices(ct, dict(enumerate(labels.T)), segments, "")
    (directory / "seg").write_bytes(serialize_seg(slices))
    return directory / "seg", rtstruct_path


def report_directory(directory):
    outcomes = Counter()
    for subdirectory in (path for path in directory.rglob("*") if path.is_dir()):
        modalities = {path: read_modality(path) for path in list_dicom_files(subdirectory, False)}
        first_slice = [(path, kind) for path, kind in modalities.items() if kind == "CT"][:1]
        objects = [(path, kind) for path, kind in modalities.items() if kind in ("SEG", "RTSTRUCT")]
        for path, kind in first_slice + objects:
            try:
                read_ct(subdirectory) if kind == "CT" else read_segmentation(path)
                outcomes[kind, "read"] += 1
            except InputError as error:
                outcomes[kind, error.code] += 1
    print(*sorted(outcomes.items()), sep="\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    fitted = fit(read_scan(sys.argv[1], label=11))
    with tempfile.TemporaryDirectory() as temporary_directory:
        output_directory = Path(temporary_directory)
        report_round_trips(fitted, output_directory)
        for count in (1, 10):
            for object_path in write_large_objects(fitted, count, output_directory):
                print(f"{object_path.name}, {count} segments:", end="")
                report_read_times(object_path)
    if len(sys.argv) > 2:
        report_directory(Path(sys.argv[2]))
