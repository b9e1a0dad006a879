"""What the readers of all image formats return, and their common checks."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.findings import Finding
from .read_errors import catch_parser_errors

MAX_VOXELS = 2_000_000_000
MAX_UNPACKED_BYTES = 4_000_000_000
_SLAB_VOXEL_COUNT = 2_000_000
_MIN_SLAB_SLICE_COUNT = 3


class OpenImage(NamedTuple):
    """An open image. `layers` support array slicing; a NIfTI layer is read only when sliced.

    `quantization_step` is the difference between two values that a scaled integer type can store.
    """

    layers: Sequence[Any]
    shape: tuple[int, ...]
    affine: FloatArray
    segment_names: Mapping[tuple[int, int], str] = {}
    findings: tuple[Finding, ...] = ()
    segment_tags: Mapping[tuple[int, int], str] = {}
    is_possibly_cropped: bool = False
    quantization_step: float = 0


def drop_singleton_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Drop the axes after the third if they all have length 1."""
    return shape[:3] if math.prod(shape[3:]) == 1 else shape


def check_grid(shape: tuple[int, ...], affine: FloatArray, bytes_per_voxel: int) -> None:
    """Raise InputError unless the grid is 3D, valid, and within the size limits."""
    shape_text = " x ".join(map(str, shape))
    if len(shape) != 3 or min(shape) < 2:
        raise InputError(
            f"The image is not one 3D volume ({shape_text}). Save a single 3D label map.",
            code="image_not_3d",
        )
    if math.prod(shape) > MAX_VOXELS:
        raise InputError(
            f"The image has more than {MAX_VOXELS:,} voxels ({shape_text}). Crop it first.",
            code="image_too_large",
        )
    if (byte_count := math.prod(shape) * bytes_per_voxel) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"The image needs {byte_count:,} bytes uncompressed, more than the limit of "
            f"{MAX_UNPACKED_BYTES:,}. Crop it first.",
            code="image_too_large",
        )
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise InputError(
            "The voxel size is zero or undefined. Save the file again with the CT's geometry.",
            code="invalid_voxel_size",
        )


def read_slabs(voxels: Any) -> Iterator[np.ndarray]:
    """Yield consecutive stacks of slices, which bounds the memory that reading needs."""
    slice_count = max(
        _SLAB_VOXEL_COUNT // (voxels.shape[0] * voxels.shape[1]), _MIN_SLAB_SLICE_COUNT
    )
    for start in range(0, voxels.shape[2], slice_count):
        # Slicing a nibabel proxy reads the file.
        with catch_parser_errors():
            slab = voxels[:, :, start : start + slice_count]
        yield slab
