"""Decomposition of a raw mesh into outward-oriented shells, and hole filling."""

import igl
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..core.arrays import FloatArray, IntArray, compute_row_norms
from .polydata import merge_duplicate_vertices
from .surface import Surface

# A shell whose volume is less than this fraction of area^1.5 is a sheet, with no interior.
_MIN_RELATIVE_VOLUME = 1e-4


def extract_outer_shells(mesh: Surface) -> list[Surface]:
    """Return the largest shell and those outside it, in descending order of volume.

    Each has merged vertices and outward winding. The list is empty if no shell has a volume.
    """
    if not len(mesh.faces):
        return []
    mesh = merge_duplicate_vertices(mesh)
    vertices, faces = mesh.vertices, mesh.faces
    if not len(faces):
        return []
    edges = _count_directed_edges(faces)
    # Two faces that contain the same directed edge have inconsistent winding.
    faces = igl.bfs_orient(faces)[0] if edges.max() > 1 else faces
    shell_of_face = connected_components(edges, directed=False)[1][faces[:, 0]]
    face_groups = np.split(
        faces[np.argsort(shell_of_face, kind="stable")], np.cumsum(np.bincount(shell_of_face))[:-1]
    )
    shells = [_build_outward_shell(vertices, group) for group in face_groups if len(group) >= 4]
    solids = [
        shell
        for shell in shells
        if 1000 * shell.volume_ml > _MIN_RELATIVE_VOLUME * shell.area_mm2**1.5
    ]
    if not solids:
        return []
    largest_shell, *other_shells = sorted(solids, key=lambda shell: -shell.volume_ml)
    if not other_shells:
        return [largest_shell]
    test_points = np.array([shell.vertices[0] for shell in other_shells])
    containment_mask = (
        igl.winding_number(largest_shell.vertices, largest_shell.faces, test_points) > 0.5
    )
    return [
        largest_shell,
        *(
            shell
            for shell, is_contained in zip(other_shells, containment_mask, strict=True)
            if not is_contained
        ),
    ]


def fill_holes(shell: Surface) -> Surface:
    """Fill each hole with a triangle fan around the centroid of its boundary."""
    edges = find_boundary_edges(shell.faces)
    if not len(edges):
        return shell
    hole_indices = np.unique(igl.vertex_components(edges)[edges[:, 0]], return_inverse=True)[1]
    edge_lengths = (
        compute_row_norms(shell.vertices[edges[:, 1]] - shell.vertices[edges[:, 0]]) + 1e-12
    )
    moments = [
        np.bincount(hole_indices, edge_lengths * axis)
        for axis in shell.vertices[edges].mean(axis=1).T
    ]
    hole_centers = np.column_stack(moments) / np.bincount(hole_indices, edge_lengths)[:, None]
    fan_faces = np.column_stack([edges[:, ::-1], len(shell.vertices) + hole_indices])
    return Surface(np.vstack([shell.vertices, hole_centers]), np.vstack([shell.faces, fan_faces]))


def find_boundary_edges(faces: IntArray) -> IntArray:
    """Return the (N, 2) edges that belong to one face only, directed as in that face."""
    edges = _count_directed_edges(faces)
    return np.column_stack((edges > edges.T).nonzero()).astype(np.int64)


def _count_directed_edges(faces: IntArray) -> sparse.csr_array:
    endpoints = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
    return sparse.csr_array((np.ones(faces.size, np.int8), endpoints), (faces.max() + 1,) * 2)


def _build_outward_shell(vertices: FloatArray, faces: IntArray) -> Surface:
    shell = Surface(*igl.remove_unreferenced(vertices, faces)[:2])
    return Surface(shell.vertices, shell.faces[:, ::-1]) if shell.volume_ml < 0 else shell
