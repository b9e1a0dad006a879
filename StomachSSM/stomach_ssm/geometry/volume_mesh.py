"""Tetrahedral meshing of a closed surface."""

import igl
import numpy as np
from scipy.spatial import Delaunay, KDTree

from ..core.arrays import FloatArray, IntArray
from .surface import Surface

_LATTICE_SPACING_MM = 6.0
_MIN_SURFACE_DISTANCE_MM = 0.4 * _LATTICE_SPACING_MM
_MIN_JOINT_DISTANCE_MM = 0.5 * _LATTICE_SPACING_MM


def tetrahedralize_surface(surface: Surface, joints: FloatArray) -> tuple[FloatArray, IntArray]:
    """Return the (P, 3) points and (T, 4) positively oriented tetrahedra that fill `surface`.

    The points are its vertices, then the (J, 3) `joints`, then an interior lattice. The surface
    must be smooth and evenly meshed, so that an unconstrained Delaunay mesh conforms to it.
    """
    low, high = surface.vertices.min(axis=0), surface.vertices.max(axis=0)
    grid_shape = tuple(((high - low) / _LATTICE_SPACING_MM + 1).astype(int))
    cell_indices = np.indices(grid_shape).reshape(3, -1).T
    # A cubic lattice gives degenerate tetrahedra; a body-centered one gives well-shaped ones.
    lattice = low + _LATTICE_SPACING_MM * np.vstack([cell_indices, cell_indices + 0.5])
    is_interior = surface.compute_signed_distances(lattice) < -_MIN_SURFACE_DISTANCE_MM
    is_clear = KDTree(joints).query(lattice)[0] > _MIN_JOINT_DISTANCE_MM
    points = np.vstack([surface.vertices, joints, lattice[is_interior & is_clear]])
    tetrahedra = Delaunay(points).simplices.astype(np.int64)
    # Tetrahedra with all corners on the surface are exterior, or are slivers.
    tetrahedra = tetrahedra[(tetrahedra >= len(surface.vertices)).any(axis=1)]
    is_inverted = igl.volume(points, tetrahedra) < 0
    tetrahedra[is_inverted] = tetrahedra[is_inverted][:, [1, 0, 2, 3]]
    return points, tetrahedra
