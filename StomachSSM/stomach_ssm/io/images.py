"""Reading label maps and CTs, in any of the image formats."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import IntensityImageError
from ..scan.confirmation import UNCONFIRMED_FLAG
from ..scan.interpolation import SOFT_MASK_FINDING, find_soft_mask_threshold
from ..scan.label_map import LABEL_TOLERANCE, LabelMap, RunLengthLayer
from ..scan.slice_gaps import SliceGaps
from .dicom.ct import read_ct_voxels
from .dicom.files import is_dicom_file
from .dicom.segmentations import is_segmentation_object, select_source_acquisition
from .dicom.series import select_acquisition
from .itk_images import read_metaimage, read_vtk_image
from .label_names import read_nnunet_label_names
from .legacy_vtk import is_vtk_image
from .nifti import NIFTI_SEGMENT_KEY, open_nifti_image
from .nrrd_image import read_nrrd_image
from .open_image import OpenImage, read_slabs
from .read_errors import alias_as_utf8, guard_file_read, match_suffix

NIFTI_SUFFIXES = (".nii", ".nii.gz")
NRRD_SUFFIXES = (".nrrd", ".seg.nrrd")
METAIMAGE_SUFFIXES = (".mha", ".mhd")
IMAGE_SUFFIXES = NIFTI_SUFFIXES + NRRD_SUFFIXES + METAIMAGE_SUFFIXES
# A coarser quantization cannot be told from intensities.
_MAX_QUANTIZATION_STEP = 0.5
# A soft mask of integers has at least this many values, and the largest is common.
_MIN_SOFT_VALUE_COUNT = 4
_MIN_SOFT_INTERIOR_FRACTION = 0.25


class CtImage(NamedTuple):
    """(I, J, K) float32 `voxels`, their (4, 4) `affine` to RAS mm, and the interpolated `gaps`."""

    voxels: np.ndarray
    affine: FloatArray
    gaps: SliceGaps


def is_image_file(path: Path) -> bool:
    """Return whether `path` names a NIfTI, NRRD, MetaImage or legacy VTK image."""
    return bool(match_suffix(path, IMAGE_SUFFIXES)) or is_vtk_image(path)


def read_label_map(path: Path) -> LabelMap:
    """Read a label map or a soft mask, with the label names that are stored in or beside it.

    Raises InputError if it is damaged, too large, not 3D or not labels.
    """
    with guard_file_read(path, "a label map"), _open_image(path) as image:
        encoded = [_encode_layer(layer, image.quantization_step) for layer in image.layers]
        is_soft = any(is_soft_layer for _, is_soft_layer in encoded)
        names = dict(image.segment_names) or {
            (0, label): name for label, name in read_nnunet_label_names(path).items()
        }
        return LabelMap(
            [layer for layer, _ in encoded],
            image.shape,
            image.affine,
            {} if is_soft and len(encoded) == 1 else names,
            (*image.findings, SOFT_MASK_FINDING) if is_soft else image.findings,
            dict(image.segment_tags),
            image.is_possibly_cropped,
        )


def read_ct(path: Path | str, acquisition: int | None = None) -> tuple[np.ndarray, FloatArray]:
    """Return the (I, J, K) float32 voxels and the (4, 4) matrix from their indices to RAS mm.

    `path` is an image file, a DICOM directory or one file of a DICOM series. `acquisition` selects
    among several in DICOM; uneven or missing slices are interpolated, and `read_ct_image` tells
    where. Raises InputError if the image is damaged, too large, not 3D or ambiguous.
    """
    image = read_ct_image(path, acquisition)
    return image.voxels, image.affine


def read_ct_image(
    path: Path | str, acquisition: int | None = None, segmentation: Path | None = None
) -> CtImage:
    """Like `read_ct`. If `segmentation` is a SEG or RTSTRUCT, its references select the series."""
    path = Path(path)
    if is_dicom_source(path):
        if segmentation and is_dicom_file(segmentation) and is_segmentation_object(segmentation):
            series = select_source_acquisition(segmentation, path, acquisition)
        else:
            series = select_acquisition(path, acquisition)
        return CtImage(read_ct_voxels(series), series.grid.affine, series.gaps)
    with guard_file_read(path, "a 3D image"), _open_image(path) as image:
        voxels = np.empty(image.shape, np.float32, order="F")
        for target, slab in zip(read_slabs(voxels), read_slabs(image.layers[0]), strict=True):
            target[:] = slab.reshape(target.shape)
        return CtImage(voxels, image.affine, SliceGaps())


def read_image_grid(
    path: Path, acquisition: int | None = None
) -> tuple[tuple[int, ...], FloatArray]:
    """Return the shape and the affine of the image that `read_ct` returns. Raises as it does."""
    if is_dicom_source(path):
        grid = select_acquisition(path, acquisition).grid
        return grid.shape, grid.affine
    with guard_file_read(path, "a 3D image"), _open_image(path) as image:
        return image.shape, image.affine


def is_dicom_source(path: Path) -> bool:
    """Return whether the CT `path` exists and is no image file, so that it can only be DICOM."""
    return path.is_dir() or (path.is_file() and not is_image_file(path))


def has_unconfirmed_flag(path: Path) -> bool:
    """Return whether a NIfTI mask is flagged as unconfirmed. Raises InputError if it is damaged."""
    with guard_file_read(path, "a NIfTI label map"), _open_image(path) as image:
        return UNCONFIRMED_FLAG in image.segment_tags.get(NIFTI_SEGMENT_KEY, "")


@contextmanager
def _open_image(path: Path) -> Iterator[OpenImage]:
    if match_suffix(path, NIFTI_SUFFIXES):
        with open_nifti_image(path) as image:
            yield image
    elif match_suffix(path, METAIMAGE_SUFFIXES):
        with alias_as_utf8(path) as alias:
            yield read_metaimage(Path(alias))
    else:
        yield read_vtk_image(path) if is_vtk_image(path) else read_nrrd_image(path)


def _encode_layer(voxels: Any, quantization_step: float) -> tuple[RunLengthLayer, bool]:
    """Return the layer, and whether it is a soft mask that was thresholded."""

    def read_3d_slabs() -> Iterator[np.ndarray]:
        return (slab.reshape(slab.shape[:3]) for slab in read_slabs(voxels))

    find_threshold = partial(find_soft_mask_threshold, read_3d_slabs)
    tolerance = LABEL_TOLERANCE
    if quantization_step < _MAX_QUANTIZATION_STEP:
        tolerance += quantization_step / 2
    try:
        layer = RunLengthLayer.from_slabs(read_slabs(voxels), tolerance)
    except IntensityImageError:
        if (threshold := find_threshold(has_label_values=False)) is None:
            raise
        label = 1
    else:
        counts = layer.count_voxels_by_label()
        label = max(counts, default=0)
        if (
            len(counts) < _MIN_SOFT_VALUE_COUNT
            or counts[label] < _MIN_SOFT_INTERIOR_FRACTION * sum(counts.values())
            or (threshold := find_threshold(has_label_values=True)) is None
        ):
            return layer, False
    mask = RunLengthLayer.from_slabs(slab >= threshold for slab in read_slabs(voxels))
    return RunLengthLayer(mask.run_boundaries, mask.run_labels * label), True
