"""Writing input files and reading output files in tests."""

import csv

import nibabel
import numpy as np

from stomach_ssm.io.images import read_label_map
from stomach_ssm.io.markups import serialize_landmarks
from stomach_ssm.io.meshes import serialize_mesh


def read_csv_rows(path):
    """Return each row as a dictionary by column name."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_nifti(path, voxels, affine):
    """Write 3D `voxels`, as uint8 if they are boolean, and return `path`."""
    voxels = voxels.astype(np.uint8) if voxels.dtype == bool else voxels
    nibabel.save(nibabel.Nifti1Image(voxels, affine), path)
    return path


def write_vtp(surface, path, arrays=None):
    """Write `surface` with optional point-data `arrays`."""
    path.write_bytes(serialize_mesh(surface, ".vtp", arrays))


def write_markups(landmarks, given_labels, path):
    """Write `landmarks`; those not in `given_labels` are marked as proposals."""
    path.write_text(serialize_landmarks(landmarks, given_labels), encoding="utf-8")


def read_stomach_mask(path):
    """Return the cropped mask of label 11, the stomach in FLARE, and its affine."""
    label_map = read_label_map(path)
    return label_map.extract_mask(label_map.select_stomach_segment(11))
