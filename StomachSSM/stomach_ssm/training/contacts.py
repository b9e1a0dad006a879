"""Computed landmarks: where the oesophagus and the duodenum meet the stomach."""

import numpy as np
from scipy.spatial import KDTree

from ..core.arrays import BoolArray, FloatArray
from ..geometry.surface import Surface
from ..geometry.voxels import extract_isosurface

# Label maps often have one or two unlabeled slices between the organs.
_MAX_CONTACT_DISTANCE_MM = 10.0
_CONTACT_DEPTH_MM = 1.5


def find_contact_point(stomach: Surface, organ: BoolArray, affine: FloatArray) -> FloatArray | None:
    """Return the (3,) center of the stomach surface in contact with the `organ` mask, in RAS mm.

    Returns None if the organ is farther than `_MAX_CONTACT_DISTANCE_MM` from the stomach.
    """
    organ_tree = KDTree(extract_isosurface(organ, affine).vertices, balanced_tree=False)
    distances_mm = organ_tree.query(
        stomach.face_centers, distance_upper_bound=_MAX_CONTACT_DISTANCE_MM
    )[0]
    if not np.isfinite(distances_mm).any():
        return None
    is_in_contact = distances_mm < distances_mm.min() + _CONTACT_DEPTH_MM
    centroid = np.average(stomach.face_centers[is_in_contact], 0, stomach.face_areas[is_in_contact])
    return stomach.find_closest_points(centroid[None])[2][0]
