"""Splitting parallel CT frames into acquisitions, each with one frame per position."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations, starmap
from pathlib import Path

import numpy as np

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ...scan.slice_gaps import SliceGaps
from ..read_errors import DamagedFileError
from .files import catch_dicom_errors, read_dataset
from .frames import FrameGeometry, decode_frames
from .slice_grid import (
    HEIGHT_TOLERANCE_MM,
    SliceGrid,
    compute_normal,
    find_slice_gaps,
    group_heights,
)

MIN_SLICE_COUNT = 8
# Consecutive blocks of one volume can share fewer slices than this.
_MIN_OVERLAP_SLICE_COUNT = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class CtFrame:
    """One CT slice. `shape` is (columns, rows), and `rescale` is (slope, intercept)."""

    path: Path
    frame_index: int
    geometry: FrameGeometry
    shape: tuple[int, int]
    rescale: tuple[float, float]
    patient_id: str
    series_uid: str
    instance_uid: str
    frame_of_reference_uid: str
    instance_number: int
    series_number: int
    acquisition_number: int
    acquisition_key: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Acquisition:
    """Parallel `frames` at distinct positions, in ascending order along their normal."""

    frames: list[CtFrame]

    @cached_property
    def origins(self) -> FloatArray:
        """The (N, 3) positions of the frames in LPS mm."""
        return np.array([frame.geometry.origin for frame in self.frames])

    @cached_property
    def grid(self) -> SliceGrid:
        """The even grid over the frames. Raises InputError if it is too large."""
        pixel_steps = np.mean([frame.geometry.pixel_steps for frame in self.frames], axis=0)
        return SliceGrid.from_slices(pixel_steps, self.origins, self.frames[0].shape)

    @property
    def heights_mm(self) -> FloatArray:
        """The (N,) true positions of the frames along the grid's normal."""
        return self.origins @ self.grid.normal

    @property
    def gaps(self) -> SliceGaps:
        """The ranges in which too many slices are missing."""
        return find_slice_gaps(self.heights_mm, self.grid.normal)

    def format_summary(self) -> str:
        """Return a description that does not identify the patient."""
        first, heights_mm = self.frames[0], _compute_heights_mm(self.frames)
        return (
            f"series {first.series_number}, acquisition {first.acquisition_number}, "
            f"{len(self.frames)} slices, {np.median(np.diff(heights_mm)):.3g} mm apart, from "
            f"{heights_mm[0]:.0f} to {heights_mm[-1]:.0f} mm"
        )


def read_stored_frames(path: Path) -> np.ndarray:
    """Return a file's (N, rows, columns) stored values. Raises InputError if it is damaged."""
    try:
        with catch_dicom_errors():
            return decode_frames(read_dataset(path))
    except DamagedFileError:
        raise InputError(
            "A slice of the DICOM series is damaged, or its compression is not supported. Export "
            "the series again, uncompressed.",
            code="damaged_file",
        ) from None


def split_acquisitions(frames: list[CtFrame]) -> list[Acquisition]:
    """Return the acquisitions among parallel `frames`, without the copies of a frame."""
    return [
        Acquisition([group[index] for index in np.argsort(_compute_heights_mm(group))])
        for stack in _split_by_attributes(frames)
        for group in _split_by_order(_drop_copies(stack))
    ]


def _split_by_attributes(frames: list[CtFrame]) -> list[list[CtFrame]]:
    """Split by the first attribute that gives overlapping volumes; consecutive blocks are one."""
    normal = compute_normal(frames[0].geometry.pixel_steps)
    for values in zip(*(frame.acquisition_key for frame in frames), strict=True):
        groups = _group_frames(frames, values)
        heights_mm = [
            np.sort([frame.geometry.origin @ normal for frame in group])
            for group in groups
            if len(group) >= MIN_SLICE_COUNT
        ]
        if any(starmap(_is_interleaved, combinations(heights_mm, 2))):
            return [stack for group in groups for stack in _split_by_attributes(group)]
    return [frames]


def _is_interleaved(first_mm: FloatArray, second_mm: FloatArray) -> bool:
    """Return whether each of two ascending sets of heights has several within the other's range."""
    return all(
        np.count_nonzero(np.abs(inner - inner.clip(outer[0], outer[-1])) < HEIGHT_TOLERANCE_MM)
        >= _MIN_OVERLAP_SLICE_COUNT
        for inner, outer in ((first_mm, second_mm), (second_mm, first_mm))
    )


def _drop_copies(frames: list[CtFrame]) -> list[CtFrame]:
    """Keep one of the frames with the same position and pixels; a copy may have a new UID."""
    read_frames: Callable[[Path], np.ndarray] = lru_cache(maxsize=1)(read_stored_frames)
    planes = group_heights(_compute_heights_mm(frames))[1].tolist()
    frame_counts = Counter(planes)
    keys = (
        (plane, frame_counts[plane] > 1 and zlib.crc32(read_frames(frame.path)[frame.frame_index]))
        for frame, plane in zip(frames, planes, strict=True)
    )
    return [copies[0] for copies in _group_frames(frames, keys)]


def _split_by_order(frames: list[CtFrame]) -> list[list[CtFrame]]:
    """Separate repeated positions by instance number, when no attribute distinguishes them."""
    frames = sorted(frames, key=lambda frame: (frame.instance_number, frame.frame_index))
    planes = group_heights(_compute_heights_mm(frames))[1]
    if planes.max() + 1 == len(frames):
        return [frames]
    if len({(frame.instance_number, frame.frame_index) for frame in frames}) == len(frames):
        # The phases alternate at each position, or each one starts with a step backward.
        ranks = np.argsort(np.argsort(planes, kind="stable"))
        repetitions = ranks - np.searchsorted(np.sort(planes), planes)
        if np.ptp(np.bincount(planes)) == 0 or np.count_nonzero(repetitions) < MIN_SLICE_COUNT:
            return _group_frames(frames, repetitions.tolist())
        directions = np.sign(np.diff(planes))
        if (direction := np.median(directions)) in (-1, 1):
            return _group_frames(frames, np.cumsum([False, *(directions != direction)]).tolist())
    if len(frames) - planes.max() - 1 < MIN_SLICE_COUNT:
        return [[repeats[0] for repeats in _group_frames(frames, planes.tolist())]]
    directory_groups = _group_frames(frames, (frame.path.parent for frame in frames))
    if len(directory_groups) > 1:
        return [stack for group in directory_groups for stack in _split_by_order(group)]
    raise InputError(
        "The DICOM series has several different slices at each position, and no attribute tells "
        "its acquisitions apart. Export one phase.",
        code="duplicate_slice_positions",
    )


def _group_frames(frames: list[CtFrame], keys: Iterable[Hashable]) -> list[list[CtFrame]]:
    groups = defaultdict(list)
    for frame, key in zip(frames, keys, strict=True):
        groups[key].append(frame)
    return list(groups.values())


def _compute_heights_mm(frames: list[CtFrame]) -> FloatArray:
    origins = np.array([frame.geometry.origin for frame in frames])
    return origins @ compute_normal(frames[0].geometry.pixel_steps)
