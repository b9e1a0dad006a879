"""Run-length encoded label maps, whose memory use does not grow with the image size."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..core.arrays import BoolArray, FloatArray, IntArray
from ..core.errors import InputError, IntensityImageError, SegmentSelectionError
from ..core.findings import Finding
from ..geometry.voxels import compute_bounding_box, compute_voxel_volume_ml, translate_affine
from .confirmation import UNCONFIRMED_FINDING, UNCONFIRMED_FLAG
from .interpolation import INTERPOLATED_LABELS_FINDING, has_interpolated_labels
from .scan import Scan
from .slice_gaps import SliceGaps

MAX_LABELS = 256
MAX_RUNS = 30_000_000
STOMACH_CODE = "69695003"
STOMACH_TERMINOLOGY_CODE = f"SCT^{STOMACH_CODE}^"
# Labels that were saved as floats, or with a scale factor, have a rounding error.
LABEL_TOLERANCE = 0.01
_STOMACH_NAME_PATTERN = (
    r"((o|oar)_)?(stomach|magen|maag|estomac|est[oóô]mago|stomaco|żołądek|желудок|胃)([ _-]*\d+)?"
)
_MAX_LISTED_SEGMENT_COUNT = 20
_MIN_INTERPOLATED_LABEL_COUNT = 4


@dataclass(frozen=True, eq=False)
class RunLengthLayer:
    """One layer of labels, flattened in Fortran order.

    Run i covers the voxels `run_boundaries[i]:run_boundaries[i + 1]` and has `run_labels[i]`.
    """

    run_boundaries: IntArray
    run_labels: IntArray

    @classmethod
    def from_intervals(cls, intervals: IntArray, label: int, shape: tuple[int, ...]) -> Self:
        """Give `label` to the sorted, disjoint (N, 2) ranges of voxels in a grid of `shape`."""
        boundaries = np.concatenate([[0], intervals.ravel(), [math.prod(shape)]])
        return cls(boundaries, np.arange(len(boundaries) - 1) % 2 * label)

    @classmethod
    def from_slabs(cls, slabs: Iterable[np.ndarray], tolerance: float = LABEL_TOLERANCE) -> Self:
        """Encode consecutive (I, J, K) stacks of slices, rounding errors below `tolerance`.

        Raises IntensityImageError if the values are not labels, and InputError above `MAX_RUNS`.
        """
        starts_by_slab, values_by_slab, voxel_count = [], [], 0
        distinct_values: set[float] = set()
        for slab in slabs:
            voxels = slab.ravel(order="F")
            if voxels.dtype.kind == "f":
                voxels = np.nan_to_num(voxels)
            starts = np.append(0, np.flatnonzero(voxels[1:] != voxels[:-1]) + 1)
            values = voxels[starts].astype(float)
            rounded_values = np.rint(values)
            is_integer = np.abs(values - rounded_values) < tolerance
            values = np.where(is_integer, rounded_values, values)
            distinct_values.update(np.unique(values).tolist())
            if not _is_label_set(distinct_values) and len(distinct_values) > 2:
                raise IntensityImageError(
                    "The voxels are intensities or interpolated values, not labels. Provide a "
                    "segmentation of the stomach, resampled only by nearest neighbour.",
                    code="intensity_image",
                )
            starts_by_slab.append(starts + voxel_count)
            values_by_slab.append(values)
            voxel_count += len(voxels)
            if sum(map(len, starts_by_slab)) > MAX_RUNS:
                raise InputError(
                    f"The image has more than {MAX_RUNS:,} runs of equal voxels, which is too "
                    "noisy for a label map. Provide a segmentation of the stomach.",
                    code="too_many_label_runs",
                )
        labels = np.concatenate(values_by_slab)
        if not _is_label_set(distinct_values):
            # Any two distinct values form a binary mask.
            labels = labels > min(distinct_values)
        return cls(np.concatenate([*starts_by_slab, [voxel_count]]), labels.astype(np.int64))

    def count_voxels_by_label(self) -> dict[int, int]:
        """Return the voxel count of each positive label."""
        labels, label_indices = np.unique(self.run_labels, return_inverse=True)
        counts = np.bincount(label_indices, np.diff(self.run_boundaries))
        return {
            int(label): int(count) for label, count in zip(labels, counts, strict=True) if label > 0
        }


@dataclass(frozen=True)
class Segment:
    """One label in one layer of a label map. `name` is empty if the file stores none."""

    layer: int
    label: int
    name: str
    voxel_count: int

    def __str__(self) -> str:
        return f"{self.name!r} (label {self.label})" if self.name else f"label {self.label}"


@dataclass(frozen=True, eq=False)
class LabelMap:
    """Layers of labels on one grid.

    `affine` (4, 4) maps voxel indices to RAS mm. The keys of `segment_names` and `segment_tags`
    are (layer, label). `is_possibly_cropped` states that the grid may be cropped to the segments.
    """

    layers: list[RunLengthLayer]
    shape: tuple[int, ...]
    affine: FloatArray
    segment_names: dict[tuple[int, int], str] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    segment_tags: dict[tuple[int, int], str] = field(default_factory=dict)
    is_possibly_cropped: bool = False
    slice_gaps: SliceGaps = field(default_factory=SliceGaps)

    @property
    def segments(self) -> list[Segment]:
        """The non-empty segments."""
        return [
            Segment(index, label, self.segment_names.get((index, label), ""), voxel_count)
            for index, layer in enumerate(self.layers)
            for label, voxel_count in layer.count_voxels_by_label().items()
        ]

    def select_stomach_segment(self, label: int | None = None, name: str | None = None) -> Segment:
        """Return the segment with `label` or `name`; by default, the stomach or the only segment.

        Raises SegmentSelectionError unless exactly one matches, and InputError if there are none.
        """
        segments = self.segments
        if not segments:
            raise InputError(
                "The label map contains no labelled voxel. Segment the stomach first.",
                code="empty_segmentation",
            )
        criterion, matches = self._find_matching_segments(segments, label, name)
        if len(matches) == 1:
            return matches[0]
        cause = f"more than one {criterion}" if matches else f"no voxel of {criterion}"
        raise SegmentSelectionError(
            f"The label map contains {cause}. Set `label` or `segment` to select the stomach "
            f"from: {self._format_segment_list(segments)}.",
            code="ambiguous_segment" if matches else "segment_not_found",
            parameters=("label", "segment"),
        )

    def extract_mask(self, segment: Segment) -> tuple[BoolArray, FloatArray]:
        """Return the segment's 3D mask, cropped to its bounding box, and that box's affine.

        The box has a margin of one voxel, so the mask touches its edge only at the image edge.
        """
        is_segment_run = self.layers[segment.layer].run_labels == segment.label
        start_slice, slab = self._expand_slices(segment, is_segment_run)
        box = tuple(
            slice(max(span.start - 1, 0), span.stop + 1) for span in compute_bounding_box(slab)
        )
        origin_index = [box[0].start, box[1].start, box[2].start + start_slice]
        return slab[box], translate_affine(self.affine, origin_index)

    def extract_scan(self, segment: Segment) -> Scan:
        """Return the segment as a scan with the file's findings.

        Raises as `Scan.from_mask`, and InputError if slices are missing near the segment.
        """
        scan = Scan.from_mask(
            *self.extract_mask(segment), is_possibly_cropped=self.is_possibly_cropped
        )
        self.slice_gaps.check_clearance(scan.surface.vertices)
        file_findings = self.findings
        if self._is_interpolated(segment):
            # The other findings describe the fragments that interpolation leaves.
            scan = replace(scan, findings=(INTERPOLATED_LABELS_FINDING,))
        if UNCONFIRMED_FLAG in self.segment_tags.get((segment.layer, segment.label), ""):
            file_findings += (UNCONFIRMED_FINDING,)
        return replace(scan, findings=file_findings + scan.findings)

    def compute_volume_ml(self, segment: Segment) -> float:
        """Return the total volume of the segment's voxels."""
        return segment.voxel_count * compute_voxel_volume_ml(self.affine)

    def _expand_slices(self, segment: Segment, run_values: np.ndarray) -> tuple[int, np.ndarray]:
        """Return the first index and the voxels of the segment's slices, and one on each side."""
        layer = self.layers[segment.layer]
        run_indices = np.flatnonzero(layer.run_labels == segment.label)
        slice_size = self.shape[0] * self.shape[1]
        first_voxel = int(layer.run_boundaries[run_indices[0]])
        last_voxel = int(layer.run_boundaries[run_indices[-1] + 1]) - 1
        start_slice = max(first_voxel // slice_size - 1, 0)
        stop_slice = min(last_voxel // slice_size + 2, self.shape[2])
        boundaries = layer.run_boundaries.clip(start_slice * slice_size, stop_slice * slice_size)
        voxels = np.repeat(run_values, np.diff(boundaries))
        return start_slice, voxels.reshape((*self.shape[:2], -1), order="F")

    def _is_interpolated(self, segment: Segment) -> bool:
        run_labels = self.layers[segment.layer].run_labels
        return len(np.unique(run_labels)) >= _MIN_INTERPOLATED_LABEL_COUNT and (
            has_interpolated_labels(self._expand_slices(segment, run_labels.astype(np.int16))[1])
        )

    def _find_matching_segments(
        self, segments: list[Segment], label: int | None, name: str | None
    ) -> tuple[str, list[Segment]]:
        """Return a description of the selection criterion, and the segments that meet it."""
        if label is not None:
            return f"label {label}", [segment for segment in segments if segment.label == label]
        if name is not None:
            matches = [segment for segment in segments if segment.name == name] or [
                segment for segment in segments if segment.name.casefold() == name.casefold()
            ]
            return f"segment {name!r}", matches
        stomach_keys = {
            key
            for key, segment_name in self.segment_names.items()
            if is_stomach_name(segment_name, self.segment_tags.get(key, ""))
        }
        # A planning system can give the stomach's code to several structures.
        named_keys = {key for key in stomach_keys if is_stomach_name(self.segment_names[key])}
        stomach_keys = named_keys or stomach_keys
        if stomach_keys:
            return "segment named stomach", [
                segment for segment in segments if (segment.layer, segment.label) in stomach_keys
            ]
        return "label", segments

    def _format_segment_list(self, segments: list[Segment]) -> str:
        text = ", ".join(
            f"{segment}: {self.compute_volume_ml(segment):.0f} ml"
            for segment in segments[:_MAX_LISTED_SEGMENT_COUNT]
        )
        omitted_count = len(segments) - _MAX_LISTED_SEGMENT_COUNT
        return f"{text} and {omitted_count} more" if omitted_count > 0 else text


def is_stomach_name(name: str, terminology: str = "") -> bool:
    """Return whether a segment's name or its Slicer terminology entry identifies the stomach."""
    # The third field is the segment type. A tumour has the stomach only as its anatomic region.
    has_stomach_code = "".join(terminology.split("~")[2:3]).startswith(STOMACH_TERMINOLOGY_CODE)
    return has_stomach_code or bool(re.fullmatch(_STOMACH_NAME_PATTERN, name.strip(), re.I))


def _is_label_set(values: set[float]) -> bool:
    return (
        len(values) <= MAX_LABELS
        and min(values) >= -1
        and all(value.is_integer() for value in values)
    )
