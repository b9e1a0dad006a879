"""The validity checks of a synthetic stomach."""

from typing import Literal

import numpy as np

from ..geometry.self_intersections import find_folded_faces, find_intersecting_faces
from ..geometry.surface import Surface
from ..measurement.dimensions import Dimensions
from ..model.anatomy import Anatomy

RejectionCause = Literal[
    "impossible", "out_of_reach", "open", "flipped_faces", "self_intersection", "dimensions"
]
REJECTION_DESCRIPTIONS: dict[RejectionCause, str] = {
    "impossible": "no stomach has these dimensions together",
    "out_of_reach": "this shape type and jitter cannot take these dimensions",
    "open": "the wall is not closed",
    "flipped_faces": "the wall folds over",
    "self_intersection": "the wall passes through itself",
    "dimensions": "a dimension is missed by more than 1%",
}
DIMENSION_TOLERANCE = 0.01


def find_rejection_cause(
    surface: Surface, anatomy: Anatomy, target: Dimensions
) -> RejectionCause | None:
    """Return the surface defect or missed `target` that invalidates `surface`, or None."""
    is_within_tolerance = np.allclose(
        Dimensions.from_surface(surface, anatomy), target, rtol=DIMENSION_TOLERANCE, atol=0
    )
    return find_surface_defect(surface, anatomy) or (None if is_within_tolerance else "dimensions")


def find_surface_defect(surface: Surface, anatomy: Anatomy) -> RejectionCause | None:
    """Return the cause if `surface` is open, folded or self-intersecting, or None."""
    if not np.isfinite(surface.vertices).all() or not anatomy.topology.is_closed:
        return "open"
    if surface.volume_ml <= 0 or len(find_folded_faces(surface, anatomy.topology)):
        return "flipped_faces"
    return "self_intersection" if len(find_intersecting_faces(surface)) else None
