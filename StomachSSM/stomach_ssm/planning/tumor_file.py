"""Reading a tumour from a markups file, a label map or a mesh."""

from pathlib import Path

from ..core.errors import InputError
from ..geometry.voxels import extract_isosurface
from ..io.images import IMAGE_SUFFIXES, read_label_map
from ..io.markups import read_control_points
from ..io.meshes import MESH_SUFFIXES, read_mesh
from ..io.read_errors import attach_error_path, guard_file_read, match_suffix
from ..scan.label_map import LabelMap, Segment
from .tumor import Tumor


def read_tumor(
    path: Path | str,
    radius_mm: float | None = None,
    label: int | None = None,
    segment: str | None = None,
) -> Tumor:
    """Read one point with `radius_mm`, a mesh, or the segment with `label` or the name `segment`.

    A label map of one segment needs neither. Raises InputError if the file is damaged or
    ambiguous, or if a parameter does not apply to it.
    """
    path = Path(path)
    is_label_map = bool(match_suffix(path, IMAGE_SUFFIXES))
    is_point = not is_label_map and not match_suffix(path, MESH_SUFFIXES)
    with attach_error_path(path):
        if is_point != (radius_mm is not None):
            message = (
                "A tumour given as a point needs `radius_mm`, and a segment or mesh takes none."
            )
            raise InputError(message, code="invalid_tumour_radius", parameters=("radius_mm",))
        if is_label_map:
            label_map = read_label_map(path)
            mask, affine = label_map.extract_mask(_select_segment(label_map, label, segment))
            return Tumor.from_surface(extract_isosurface(mask, affine))
        if label is not None or segment is not None:
            raise InputError("Only a label map has labels or segments.", code="invalid_tumour")
        if radius_mm is None:
            return Tumor.from_surface(read_mesh(path))
        with guard_file_read(path, "a Slicer markups file"):
            points = read_control_points(path)
        if len(points) != 1:
            message = f"The file has {len(points)} placed points. Give only the tumour's centre."
            raise InputError(message, code="invalid_tumour")
        return Tumor.from_point(points[0].position, radius_mm)


def _select_segment(label_map: LabelMap, label: int | None, name: str | None) -> Segment:
    matches = [
        segment
        for segment in label_map.segments
        if label in (None, segment.label)
        and (name is None or name.casefold() == segment.name.casefold())
    ]
    if len(matches) != 1:
        listing = ", ".join(map(str, label_map.segments[:20])) or "none"
        raise InputError(
            f"{len(matches)} segments match the tumour. Give the label or the name of one of "
            f"these: {listing}.",
            code="ambiguous_tumour",
        )
    return matches[0]
