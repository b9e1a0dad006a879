"""Reading a DICOM Segmentation: binary, fractional or label map."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...core.arrays import BoolArray, FloatArray, IntArray
from ...core.errors import InputError
from ...geometry.scan_conversion import combine_intervals
from ...scan.label_map import LabelMap, RunLengthLayer
from ..read_errors import DamagedFileError
from .acquisitions import Acquisition
from .codes import format_terminology_entry
from .frames import (
    FrameGeometry,
    decode_frames,
    get_frame_count,
    get_frame_values,
    is_compressed,
    read_frame_geometries,
)
from .slice_grid import SliceGrid, compute_normal, group_heights, has_same_pixel_steps

# The largest offset of a frame from the common pixel grid, in pixels.
_MAX_FRAME_OFFSET = 0.5
_MARGIN_MM = 11.0
_MIN_PARALLEL_COSINE = 0.99999
_BACKGROUND_CODE = "^125040^"


def convert_seg(dataset: Any, ct: Acquisition | None) -> LabelMap:
    """Return one layer per segment, whose label is the segment number.

    `ct` gives the extent and the true slices of the image. Call it inside `catch_dicom_errors`.
    Raises InputError unless the frames are parallel slices in patient coordinates.
    """
    if "PixelData" not in dataset:
        raise DamagedFileError("it has no pixel data")
    geometries = read_frame_geometries(dataset) or _get_source_geometries(dataset, ct)
    pixel_steps = geometries[0].pixel_steps
    origins = np.array([geometry.origin for geometry in geometries])
    heights_mm = origins @ compute_normal(pixel_steps)
    plane_frames, planes = group_heights(heights_mm)
    grid = _make_grid(dataset, pixel_steps, origins[plane_frames])
    is_parallel = has_same_pixel_steps(pixel_steps, np.array([g.pixel_steps for g in geometries]))
    if not is_parallel or np.abs(grid.convert_to_indices(origins)[:, :2]).max() > _MAX_FRAME_OFFSET:
        raise InputError(
            "The frames of the SEG do not share one pixel grid. Export it again on the CT's grid.",
            code="inconsistent_frames",
        )
    image_heights_mm = None
    if ct and abs(grid.normal @ ct.grid.normal) > _MIN_PARALLEL_COSINE:
        image_heights_mm = np.sort(ct.origins @ grid.normal)
        extent_mm = np.concatenate([heights_mm, image_heights_mm])
        grid = grid.with_height_range(extent_mm.min(), extent_mm.max())
    else:
        # Empty frames are usually omitted, so the outermost frame is not the edge of the image.
        margin_mm = max(grid.step_mm, _MARGIN_MM)
        grid = grid.with_height_range(heights_mm.min() - margin_mm, heights_mm.max() + margin_mm)
    plane_of_slice = grid.assign_planes(heights_mm[plane_frames], image_heights_mm)
    slice_offsets = [
        np.flatnonzero(plane_of_slice == plane) * grid.shape[0] * grid.shape[1]
        for plane in range(len(plane_frames))
    ]
    runs_by_label: dict[int, list[IntArray]] = defaultdict(list)
    for frame_index, label, runs in _read_runs(dataset):
        runs_by_label[label] += [runs + offset for offset in slice_offsets[planes[frame_index]]]
    layers, names, tags = [], {}, {}
    entries = read_segment_names(dataset)
    for index, (number, entry) in enumerate(entries.items()):
        runs = np.vstack([np.empty((0, 2), int), *runs_by_label[number]])
        runs = combine_intervals(runs, np.ones(len(runs), int))
        # A label map may use the value 0 for a segment, which here is the background.
        label = number or max(entries) + 1
        layers.append(RunLengthLayer.from_intervals(runs, label, grid.shape))
        names[index, label], tags[index, label] = entry
    return LabelMap(layers, grid.shape, grid.affine, names, segment_tags=tags)


def read_segment_names(dataset: Any) -> dict[int, tuple[str, str]]:
    """Return the name and terminology entry by segment number, without a label map's background."""
    is_label_map = dataset.get("SegmentationType") == "LABELMAP"
    entries = {}
    for item in dataset.SegmentSequence:
        name = str(item.get("SegmentLabel") or "")
        terminology = format_terminology_entry(name, item, "SegmentedPropertyTypeCodeSequence")
        is_padding = is_label_map and item.SegmentNumber == dataset.get("PixelPaddingValue", 0)
        if not is_padding and _BACKGROUND_CODE not in terminology:
            entries[int(item.SegmentNumber)] = name, terminology
    return entries


def _make_grid(dataset: Any, pixel_steps: FloatArray, origins: FloatArray) -> SliceGrid:
    spacings_mm = (
        get_frame_values(dataset, "PixelMeasuresSequence", keyword)[0]
        for keyword in ("SpacingBetweenSlices", "SliceThickness")
    )
    stated_step_mm = abs(float(next(filter(None, spacings_mm), 1)))
    shape = int(dataset.Columns), int(dataset.Rows)
    # Two frames may have omitted frames between them, which only the stated spacing reveals.
    if len(origins) == 2:
        distance_mm = np.ptp(origins @ compute_normal(pixel_steps))
        origins = np.linspace(
            origins[0], origins[1], max(round(distance_mm / stated_step_mm), 1) + 1
        )
    return SliceGrid.from_slices(pixel_steps, origins, shape, stated_step_mm)


def _get_source_geometries(dataset: Any, ct: Acquisition | None) -> list[FrameGeometry]:
    """Return the geometry of the CT slice that each frame was derived from."""
    shape = dataset.Columns, dataset.Rows
    geometries_by_uid = {
        frame.instance_uid: frame.geometry
        for frame in (ct.frames if ct else ())
        if frame.shape == shape and not frame.frame_index
    }
    source_uids = [
        str(sources[0].get("ReferencedSOPInstanceUID") if sources else None)
        for sources in get_frame_values(dataset, "DerivationImageSequence", "SourceImageSequence")
    ]
    if not set(source_uids) <= geometries_by_uid.keys():
        raise InputError(
            "The SEG does not state the patient position of its frames. If it was drawn on a CT, "
            "set `ct` to that DICOM series.",
            code="missing_frame_positions",
            parameters=("ct",),
        )
    return [geometries_by_uid[uid] for uid in source_uids]


def _read_runs(dataset: Any) -> Iterator[tuple[int, int, IntArray]]:
    """Yield a frame index, a segment number, and the (N, 2) pixel ranges of that segment."""
    if dataset.get("SegmentationType") == "LABELMAP":
        for index, frame in enumerate(decode_frames(dataset)):
            pixels = frame.ravel()
            starts = np.append(0, np.flatnonzero(pixels[1:] != pixels[:-1]) + 1)
            runs, labels = np.column_stack([starts, [*starts[1:], pixels.size]]), pixels[starts]
            yield from ((index, int(label), runs[labels == label]) for label in np.unique(labels))
        return
    labels = get_frame_values(dataset, "SegmentIdentificationSequence", "ReferencedSegmentNumber")
    if None in labels:
        if len(dataset.SegmentSequence) > 1:
            raise DamagedFileError("a frame does not state its segment")
        labels = [dataset.SegmentSequence[0].SegmentNumber] * len(labels)
    for index, (offset, mask) in enumerate(_read_masks(dataset)):
        edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
        yield index, int(labels[index]), offset + edges.reshape(-1, 2)


def _read_masks(dataset: Any) -> Iterator[tuple[int, BoolArray]]:
    """Yield for each frame the index of a first pixel, and the flat mask from there on."""
    if dataset.BitsAllocated > 1 or is_compressed(dataset):
        frames = decode_frames(dataset)
        max_value = dataset.get("MaximumFractionalValue") or 1
        # Some programs store a binary mask as 0 and 1 under a maximum of 255.
        threshold = (max_value + 1) // 2 if frames.max() > 1 else 1
        yield from ((0, frame.ravel() >= threshold) for frame in frames)
        return
    packed, frame_count = np.frombuffer(dataset.PixelData, np.uint8), get_frame_count(dataset)
    pixel_count = stride = dataset.Rows * dataset.Columns
    if 8 * len(packed) < pixel_count * frame_count:
        raise DamagedFileError("its pixel data is truncated")
    # The standard packs frames without padding, but some programs start each at a new byte.
    padded_byte_count = -(-pixel_count // 8) * frame_count
    if len(packed) >= padded_byte_count > -(-pixel_count * frame_count // 16) * 2:
        stride = 8 * padded_byte_count // frame_count
    for start in range(0, stride * frame_count, stride):
        # Unpacking only the occupied bytes saves most of the time.
        stop = start + pixel_count
        occupied = np.flatnonzero(packed[start // 8 : (stop + 7) // 8] != 0) + start // 8
        first, last = occupied[[0, -1]] if len(occupied) else (start // 8,) * 2
        bits = np.unpackbits(packed[first : last + 1], bitorder="little").view(bool)
        yield max(8 * first - start, 0), bits[max(start - 8 * first, 0) : stop - 8 * first]
