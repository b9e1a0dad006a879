"""Isotropic remeshing of a smooth closed surface."""

import igl
import numpy as np

from ..core.arrays import FloatArray, IntArray, compute_row_norms
from .surface import Surface

_RELAXATION_COUNT = 40


def remesh_surface(surface: Surface, vertex_count: int) -> Surface:
    """Remesh a `surface` of genus 0 to exactly `vertex_count` vertices, in farthest-point order."""
    vertices, faces = igl.upsample(surface.vertices, surface.faces)
    vertices, faces = igl.decimate(vertices, faces.astype(np.int32), 2 * vertex_count - 4)[:2]
    mesh = Surface(vertices, faces)
    for _ in range(_RELAXATION_COUNT):
        # Lloyd's iteration, with edge flips.
        weights = np.repeat(mesh.face_areas, 3)
        corner_indices, centers = mesh.faces.ravel(), np.repeat(mesh.face_centers, 3, axis=0)
        moments = np.column_stack(
            [np.bincount(corner_indices, weights * axis) for axis in centers.T]
        )
        vertices = surface.find_closest_points(
            moments / np.bincount(corner_indices, weights)[:, None]
        )[2]
        edge_lengths = igl.edge_lengths(vertices, mesh.faces)
        mesh = Surface(vertices, igl.intrinsic_delaunay_triangulation(edge_lengths, mesh.faces)[1])
    order = _compute_farthest_point_order(mesh.vertices)
    return Surface(mesh.vertices[order], np.argsort(order)[mesh.faces])


def _compute_farthest_point_order(points: FloatArray) -> IntArray:
    order, distances = [], np.full(len(points), np.inf)
    for _ in points:
        order.append(int(distances.argmax()))
        distances = np.minimum(distances, compute_row_norms(points - points[order[-1]]))
    return np.array(order)
