"""Serializing masks and label maps as NIfTI or as a Slicer segmentation."""

import gzip
import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.arrays import BoolArray, FloatArray
from ..core.errors import InputError
from ..geometry.voxels import is_sheared, resample_to_orthogonal_grid
from ..scan.confirmation import UNCONFIRMED_FLAG
from ..scan.label_map import STOMACH_CODE
from .coordinates import RAS_TO_LPS
from .label_names import serialize_caret_label_names
from .read_errors import match_suffix

MASK_SUFFIXES = (".nii.gz", ".nii", ".nrrd")
_TERMINOLOGY_TAG = (
    "TerminologyEntry:Segmentation category and type - DICOM master list"
    "~SCT^123037004^Anatomical Structure~SCT^{0.code}^{0.code_meaning}~^^"
    "~Anatomic codes - DICOM master list~^^~^^"
)


class SegmentDescription(NamedTuple):
    """A segment's name, its RGB color from 0 to 255, and its SNOMED CT concept."""

    name: str = "Stomach"
    color: tuple[int, ...] = (217, 133, 105)
    code: str = STOMACH_CODE
    code_meaning: str = "Stomach"


def check_mask_suffix(filename: str) -> str:
    """Return the mask format's suffix in `filename`. Raises InputError if it has none."""
    if not (suffix := match_suffix(Path(filename), MASK_SUFFIXES)):
        raise InputError(
            "A mask is saved as NIfTI or NRRD. Choose a name ending in .nii.gz or .seg.nrrd.",
            code="unsupported_output_suffix",
            path=filename,
        )
    return suffix


def serialize_mask(
    mask: BoolArray,
    affine: FloatArray,
    filename: str,
    is_unconfirmed: bool = False,
    method: str = "",
) -> bytes:
    """Apply `serialize_labels` to the stomach's (I, J, K) `mask`, tagged with its `method`."""
    tags = [UNCONFIRMED_FLAG] * is_unconfirmed + [f"StomachSSM.Method:{method}"] * bool(method)
    return serialize_labels(mask.view(np.uint8), affine, filename, [SegmentDescription()], tags)


def serialize_labels(
    labels: np.ndarray,
    affine: FloatArray,
    filename: str,
    segments: Sequence[SegmentDescription],
    tags: Sequence[str] = (),
) -> bytes:
    """Return the (I, J, K) uint8 `labels` in the format of `filename`; `segments` count from 1.

    The (4, 4) `affine` maps indices to RAS mm. Raises InputError for an unsupported suffix.
    """
    if (suffix := check_mask_suffix(filename)) == ".nrrd":
        return _serialize_nrrd(labels, RAS_TO_LPS @ affine, segments, tags)
    import nibabel  # Slow to import.

    # ITK, and therefore Slicer, cannot open a NIfTI file with non-orthogonal axes.
    if is_sheared(affine):
        labels, affine = resample_to_orthogonal_grid(labels.view(bool), affine)
    image = nibabel.Nifti1Image(labels.view(np.uint8), affine)
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = "|".join(tags) or "stomach"
    if len(segments) > 1:
        names = serialize_caret_label_names([segment.name for segment in segments])
        image.header.extensions.append(nibabel.nifti1.Nifti1Extension(0, names))
    return gzip.compress(image.to_bytes(), 1, mtime=0) if suffix == ".nii.gz" else image.to_bytes()


def _serialize_nrrd(
    voxels: np.ndarray,
    index_to_lps: FloatArray,
    segments: Sequence[SegmentDescription],
    tags: Sequence[str],
) -> bytes:
    import nrrd

    header = {
        "space": "left-posterior-superior",
        "space directions": index_to_lps[:3, :3].T,
        "space origin": index_to_lps[:3, 3],
        "kinds": ["domain"] * 3,
    }
    for index, segment in enumerate(segments):
        fields = {
            "ID": segment.name,
            "Name": segment.name,
            "Layer": "0",
            "LabelValue": str(index + 1),
            "Color": " ".join(f"{value / 255:.2f}" for value in segment.color),
            "Extent": " ".join(f"0 {size - 1}" for size in voxels.shape),
            "Tags": "".join(f"{tag}|" for tag in (_TERMINOLOGY_TAG.format(segment), *tags)),
        }
        header |= {f"Segment{index}_{key}": value for key, value in fields.items()}
    header |= {
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
    stream = io.BytesIO()
    nrrd.write(stream, voxels, header, compression_level=1)
    return stream.getvalue()
