"""Detection and removal of folds and self-intersections."""

import igl.predicates
import numpy as np

from ..core.arrays import IntArray, normalize_rows
from .surface import Surface
from .topology import MeshTopology

# Adjacent faces are folded if their normals differ by more than 120 degrees.
_FOLD_COSINE = -0.5
_MAX_SMOOTHING_ATTEMPTS = 12


def find_defective_faces(surface: Surface, topology: MeshTopology) -> IntArray:
    """Return the sorted indices of the faces that are folded or that intersect another face."""
    return np.union1d(find_folded_faces(surface, topology), find_intersecting_faces(surface))


def find_folded_faces(surface: Surface, topology: MeshTopology) -> IntArray:
    """Return the indices of the faces that are folded onto an adjacent face."""
    normals = normalize_rows(surface.area_vectors)
    cosines = np.einsum("fi,fni->fn", normals, normals[topology.face_neighbors])
    return np.flatnonzero((cosines < _FOLD_COSINE).any(axis=1))


def find_intersecting_faces(surface: Surface) -> IntArray:
    """Return the indices of the faces that intersect another face, once per intersection."""
    return igl.predicates.find_self_intersections(surface.vertices, surface.faces)[1].ravel()


def smooth_defective_faces(surface: Surface, topology: MeshTopology) -> Surface:
    """Smooth growing neighborhoods of the defective faces until none remains.

    The number of attempts is limited, so the result can still have defects.
    """
    for attempt in range(_MAX_SMOOTHING_ATTEMPTS):
        face_indices = find_defective_faces(surface, topology)
        if not len(face_indices):
            break
        vertices = surface.vertices.copy()
        is_free = np.zeros(len(vertices), dtype=bool)
        is_free[surface.faces[face_indices]] = True
        for _ in range((attempt + 1) // 2):
            is_free = topology.adjacency @ is_free > 0
        neighbor_mean = topology.neighbor_mean_operator[is_free]
        for _ in range(3 + 3 * attempt):
            vertices[is_free] = (vertices[is_free] + 2 * (neighbor_mean @ vertices)) / 3
        surface = surface.with_vertices(vertices)
    return surface
