"""Reading and validating the arrays of a NumPy archive."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from .read_errors import DamagedFileError, catch_parser_errors, get_field


def read_uncompressed_size(path: Path) -> int:
    """Return the total size in bytes that the archive declares. Raises DamagedFileError."""
    with catch_parser_errors(), zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def read_npz_arrays(path: Path) -> dict[str, np.ndarray]:
    """Return all arrays by name. Raises DamagedFileError, also for pickled objects."""
    with catch_parser_errors(), np.load(path, allow_pickle=False) as archive:
        return dict(archive)


def get_array(
    arrays: Mapping[str, np.ndarray], name: str, expected_shape: tuple[int | None, ...]
) -> np.ndarray:
    """Return `arrays[name]`. None in `expected_shape` matches any length.

    Raises DamagedFileError if the array is missing, has another shape, or is not finite numbers.
    """
    array = get_field(arrays, name, np.ndarray)
    if array.ndim != len(expected_shape) or any(
        expected not in (None, length)
        for expected, length in zip(expected_shape, array.shape, strict=True)
    ):
        raise DamagedFileError(f"the array {name!r} has the wrong shape, {array.shape}")
    # The extremes are NaN if any value is, and need no temporary array.
    if array.dtype.kind not in "iuf" or (
        array.size and not np.isfinite([array.min(), array.max()]).all()
    ):
        raise DamagedFileError(f"the array {name!r} has values that are not finite numbers")
    return array


def get_index_array(
    arrays: Mapping[str, np.ndarray],
    name: str,
    expected_shape: tuple[int | None, ...],
    item_count: int,
) -> np.ndarray:
    """Like `get_array`, for a non-empty array of integers in `range(item_count)`."""
    indices = get_array(arrays, name, expected_shape)
    if indices.dtype.kind == "f" or not indices.size:
        raise DamagedFileError(f"the array {name!r} contains no integer indices")
    if indices.min() < 0 or indices.max() >= item_count:
        raise DamagedFileError(f"the array {name!r} has indices outside 0 to {item_count - 1}")
    return indices
