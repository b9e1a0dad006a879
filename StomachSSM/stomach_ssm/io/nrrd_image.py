"""Reading NRRD images and Slicer's segmentations."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError
from .coordinates import LPS_TO_RAS
from .open_image import OpenImage, check_grid
from .read_errors import DamagedFileError, catch_parser_errors

_MM_PER_UNIT = {
    r"mm|millimet(er|re)s?|": 1.0,
    r"cm|centimet(er|re)s?": 10.0,
    r"m|met(er|re)s?": 1000.0,
    r"[uµμ]m|microns?|micromet(er|re)s?": 0.001,
    r"in|inch(es)?": 25.4,
}
_NRRD_SPACE_TO_RAS = {
    **dict.fromkeys(("left-posterior-superior", "lps"), LPS_TO_RAS),
    **dict.fromkeys(("right-anterior-superior", "ras"), np.eye(4)),
    **dict.fromkeys(("left-anterior-superior", "las"), np.diag([-1.0, 1, 1, 1])),
}


def read_nrrd_image(path: Path) -> OpenImage:
    """Read all layers. Raises DamagedFileError, and InputError for an unusable grid."""
    import nrrd

    with catch_parser_errors(), path.open("rb") as file:
        # Given bytes, pynrrd drops every non-ASCII character.
        header = nrrd.read_header(line.decode(errors="replace") for line in file)
    space_to_ras = _NRRD_SPACE_TO_RAS.get(header.get("space", "").lower())
    if space_to_ras is None or "space directions" not in header:
        raise InputError(
            "The header specifies no anatomical orientation. Save the file again with the CT's "
            "geometry.",
            code="missing_orientation",
        )
    with catch_parser_errors():
        sizes, directions = header["sizes"], np.array(header["space directions"], dtype=float)
        origin = np.array(header.get("space origin", [0, 0, 0]), dtype=float)
        bytes_per_value = nrrd.reader._determine_datatype(header).itemsize
    if directions.shape != (len(sizes), 3) or origin.shape != (3,):
        raise DamagedFileError("its space directions or its origin are not 3D vectors")
    is_spatial_axis = np.isfinite(directions).all(axis=1)
    shape = tuple(sizes[is_spatial_axis].tolist())
    layer_count = math.prod(sizes[~is_spatial_axis].tolist())
    affine = np.eye(4)
    if len(shape) == 3:
        affine[:3] = np.column_stack([directions[is_spatial_axis].T, origin])
        affine[:3] *= _get_mm_per_unit(header)[:, None]
    check_grid(shape, affine, layer_count * bytes_per_value)
    if layer_count < 1:
        raise DamagedFileError("it has no layer")
    with catch_parser_errors():
        voxels = nrrd.read(str(path))[0]
    layers = [voxels]
    if not is_spatial_axis.all():
        layers = list(np.moveaxis(voxels, int(is_spatial_axis.argmin()), 0))
    if any(layer.size != math.prod(shape) for layer in layers):
        raise DamagedFileError("it has more than one layer axis")
    segment_names = _get_segment_fields(header, "Name")
    if len(layers) > 1 and not segment_names:
        raise InputError(
            f"The file has {len(layers)} layers but no segment names. Save only the stomach.",
            code="unnamed_layers",
        )
    segment_tags = _get_segment_fields(header, "Tags")
    return OpenImage(
        layers,
        shape,
        space_to_ras @ affine,
        segment_names,
        segment_tags=segment_tags,
        # Slicer can crop a segmentation to its segments when it saves one.
        is_possibly_cropped=len(segment_names) > 1,
    )


def _get_mm_per_unit(header: dict[str, Any]) -> FloatArray:
    """Return the (3,) lengths of the units of the space's axes, or one length for all."""
    lengths_mm = []
    for unit in header.get("space units") or header.get("units", [])[-3:] or ["mm"]:
        matches = [mm for name, mm in _MM_PER_UNIT.items() if re.fullmatch(name, unit, re.I)]
        if not matches:
            raise InputError(
                f"The header states the unit {unit!r}, which is not a known length. Save the file "
                "again in millimetres.",
                code="unknown_unit",
            )
        lengths_mm += matches
    return np.array(lengths_mm[: 3 if len(lengths_mm) >= 3 else 1])


def _get_segment_fields(header: dict[str, Any], field: str) -> dict[tuple[int, int], str]:
    """Return the value of `field` for each segment, keyed by (layer, label)."""
    values = {}
    for key, value in header.items():
        if match := re.fullmatch(rf"Segment(\d+)_{field}", key):
            # Slicer before 4.11 stored one segment per layer, and wrote neither of these fields.
            layer = header.get(f"Segment{match[1]}_Layer") or match[1]
            label = header.get(f"Segment{match[1]}_LabelValue", 1)
            try:
                values[int(layer), int(label)] = value
            except ValueError as error:
                raise DamagedFileError("a segment's layer or label is not an integer") from error
    return values
