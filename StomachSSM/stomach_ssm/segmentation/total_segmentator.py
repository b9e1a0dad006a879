"""Segmentation with the optional TotalSegmentator package."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from ..core.arrays import BoolArray
from ..core.errors import InputError, SetupError
from .volume import Volume

_WORKER_PATH = Path(__file__).with_name("total_segmentator_worker.py")


def run_total_segmentator(ct: Volume, python: str = sys.executable) -> BoolArray:
    """Return the stomach mask on the grid of `ct`, in HU. `python` must have TotalSegmentator.

    TotalSegmentator downloads its weights on the first run. It receives only the voxels, never a
    DICOM header. Raises InputError if it finds no stomach, and SetupError if it fails.
    """
    import nibabel

    with tempfile.TemporaryDirectory() as directory:
        ct_path, mask_path = Path(directory) / "ct.nii", Path(directory) / "mask.npy"
        nibabel.save(nibabel.Nifti1Image(np.float32(ct.values), ct.affine), ct_path)
        # nnU-Net uses multiprocessing, which a daemonic Dask worker may not; its subprocess may.
        process = subprocess.run(
            [python, "-P", _WORKER_PATH, ct_path, mask_path],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if process.returncode:
            cause = process.stderr.strip().rpartition("\n")[2][:200]
            raise SetupError(
                f"TotalSegmentator failed with status {process.returncode} ({cause}). Its first "
                "run needs network access, and every run needs several GB of memory. To use the "
                "built-in network, set `method` to network.",
                code="total_segmentator_failed",
                parameters=("method",),
            )
        mask: BoolArray = np.load(mask_path)
    if not mask.any():
        raise InputError(
            "TotalSegmentator found no stomach. Check that the CT covers the upper abdomen.",
            code="stomach_not_found",
        )
    return mask
