"""Reading an RT Structure Set, by rasterizing its closed planar contours."""

from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ...geometry.scan_conversion import rasterize_contours
from ...scan.label_map import LabelMap, RunLengthLayer, is_stomach_name
from ..read_errors import DamagedFileError
from .acquisitions import Acquisition
from .codes import format_terminology_entry
from .slice_grid import SliceGrid, group_heights

# The grid of a structure set that is read without its CT.
_PIXEL_SIZE_MM = 0.8
_MARGIN_MM = 11.0
# It keeps pixel centers off the contours, whose coordinates are often multiples of a pixel size.
_GRID_OFFSET_MM = 0.137
# A contour whose heights vary more is not parallel to the slices.
_MAX_HEIGHT_RANGE_MM = 0.5
_UNDEFINED_LENGTH = 0xFFFFFFFF
_AREA_CONTOUR_TYPES = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")
_CODE_SEQUENCES = ("RTROIIdentificationCodeSequence", "SegmentedPropertyTypeCodeSequence")


class _Structure(NamedTuple):
    number: int
    name: str
    terminology: str
    contours: list[FloatArray]
    is_xor: bool


def convert_rtstruct(dataset: Any, ct: Acquisition | None, segment: str | None) -> LabelMap:
    """Return one layer per structure, whose label is the ROI number, on the grid of `ct` if any.

    Otherwise the grid follows the planes of `segment`, or of the stomach; a structure in other
    planes is empty. Call it inside `catch_dicom_errors`. Raises InputError if no contour is closed.
    """
    structures = _read_structures(dataset)
    primary = max(
        (structure for structure in structures if structure.contours),
        key=lambda structure: (
            structure.name.casefold() == (segment or "").casefold(),
            is_stomach_name(structure.name, structure.terminology),
            len(structure.contours),
        ),
        default=None,
    )
    if not primary:
        raise InputError(
            "The RTSTRUCT contains no closed contour. Contour the stomach first.",
            code="empty_segmentation",
        )
    if ct and _is_parallel(primary, ct.grid):
        grid, image_heights_mm = ct.grid, ct.heights_mm
    else:
        grid, image_heights_mm = _make_grid(primary, structures), None
    layers = [_rasterize_structure(structure, grid, image_heights_mm) for structure in structures]
    by_key = {(index, each.number): each for index, each in enumerate(structures)}
    names = {key: structure.name for key, structure in by_key.items()}
    tags = {key: structure.terminology for key, structure in by_key.items()}
    return LabelMap(layers, grid.shape, grid.affine, names, segment_tags=tags)


def read_structure_names(dataset: Any) -> dict[int, tuple[str, str]]:
    """Return the name and the terminology entry by ROI number."""
    observations, entries = _index_by_roi_number(dataset, "RTROIObservationsSequence"), {}
    for roi in dataset.get("StructureSetROISequence") or ():
        name, observation = str(roi.get("ROIName") or ""), observations.get(roi.ROINumber, {})
        terminology = format_terminology_entry(name, observation, *_CODE_SEQUENCES)
        entries[int(roi.ROINumber)] = name, terminology
    return entries


def _index_by_roi_number(dataset: Any, sequence: str) -> dict[int, Any]:
    return {item.get("ReferencedROINumber"): item for item in dataset.get(sequence) or ()}


def _read_structures(dataset: Any) -> list[_Structure]:
    # pydicom parses what remains of a truncated sequence.
    for element in dataset.values():
        if element.is_raw and len(element.value or b"") < element.length < _UNDEFINED_LENGTH:
            raise DamagedFileError("it is truncated")
    entries, structures = read_structure_names(dataset), []
    contour_items = _index_by_roi_number(dataset, "ROIContourSequence")
    for number, (name, terminology) in entries.items():
        items = [
            item
            for item in contour_items.get(number, {}).get("ContourSequence") or ()
            if item.get("ContourGeometricType") in _AREA_CONTOUR_TYPES and "ContourData" in item
        ]
        # Some planning systems store each contour twice.
        distinct_points = {points.tobytes(): points for points in map(_parse_points, items)}
        contours = [points for points in distinct_points.values() if len(points) > 2]
        is_xor = any(item.ContourGeometricType.endswith("XOR") for item in items)
        # Some planning systems number from 0, which here is the background.
        label = number if number > 0 else max(entries) + 1 - number
        structures.append(_Structure(label, name, terminology, contours, is_xor))
    return structures


def _parse_points(item: Any) -> FloatArray:
    """Parse the raw text: pydicom is slower, and leaves data above 64 kB as bytes."""
    text = (item.get_item("ContourData").value or b"").strip(b" \0").replace(b",", b".")
    points = np.array(text.split(b"\\") if text else [], float).reshape(-1, 3)
    if not np.isfinite(points).all():
        raise DamagedFileError("a contour point is not finite")
    return points


def _make_grid(primary: _Structure, structures: list[_Structure]) -> SliceGrid:
    """Return a grid through the planes of `primary` that encloses all `structures`."""
    offsets = np.vstack([contour - contour.mean(axis=0) for contour in primary.contours])
    normal = np.linalg.eigh(offsets.T @ offsets)[1][:, 0]
    normal *= np.sign(normal[np.abs(normal).argmax()])
    first_axis = np.eye(3)[np.abs(normal).round(3).argmin()]
    first_axis -= normal * (first_axis @ normal)
    first_axis /= np.linalg.norm(first_axis)
    axes = np.column_stack([first_axis, np.cross(normal, first_axis), normal])
    points = np.vstack([contour for each in structures for contour in each.contours]) @ axes
    low, high = points.min(axis=0) - _MARGIN_MM - _GRID_OFFSET_MM, points.max(axis=0) + _MARGIN_MM
    heights_mm = np.array([contour.mean(axis=0) @ normal for contour in primary.contours])
    origins = [axes @ [*low[:2], height] for height in heights_mm[group_heights(heights_mm)[0]]]
    width, height = ((high - low)[:2] / _PIXEL_SIZE_MM).astype(int).tolist()
    grid = SliceGrid.from_slices(_PIXEL_SIZE_MM * axes[:, :2], np.array(origins), (width, height))
    return grid.with_height_range(low[2], high[2])


def _is_parallel(structure: _Structure, grid: SliceGrid) -> bool:
    starts = np.cumsum([0, *map(len, structure.contours[:-1])])
    heights_mm = np.vstack(structure.contours) @ grid.normal
    ranges_mm = np.maximum.reduceat(heights_mm, starts) - np.minimum.reduceat(heights_mm, starts)
    return bool(ranges_mm.max() < _MAX_HEIGHT_RANGE_MM)


def _rasterize_structure(
    structure: _Structure, grid: SliceGrid, image_heights_mm: FloatArray | None
) -> RunLengthLayer:
    contours: list[FloatArray] = []
    slice_indices = np.empty(0, int)
    if structure.contours and _is_parallel(structure, grid):
        points = np.vstack(structure.contours)
        counts = np.array(list(map(len, structure.contours)))
        starts = np.cumsum(counts) - counts
        heights_mm = np.add.reduceat(points @ grid.normal, starts) / counts
        pixel_contours = np.split(grid.convert_to_indices(points)[:, :2], starts[1:])
        plane_contours, planes = group_heights(heights_mm)
        plane_of_slice = grid.assign_planes(heights_mm[plane_contours], image_heights_mm)
        slice_indices, contour_indices = np.nonzero(plane_of_slice[:, None] == planes)
        contours = [pixel_contours[index] for index in contour_indices]
    intervals = rasterize_contours(contours, slice_indices, grid.shape, structure.is_xor)
    return RunLengthLayer.from_intervals(intervals, structure.number, grid.shape)
