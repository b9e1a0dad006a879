"""Sparse operators that depend only on the connectivity of a closed mesh."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache

import igl
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from ..core.arrays import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class MeshTopology:
    """The cached connectivity of (F, 3) `faces`."""

    faces: IntArray

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        """The (V, V) adjacency matrix."""
        return sparse.csr_array(igl.adjacency_matrix(self.faces), dtype=float)

    @cached_property
    def laplacian(self) -> sparse.csr_array:
        """The (V, V) graph Laplacian L: x @ L @ x is the sum of squared edge differences."""
        return sparse.csr_array(sparse.diags_array(self.adjacency.sum(axis=1)) - self.adjacency)

    @cached_property
    def neighbor_mean_operator(self) -> sparse.csr_array:
        """The (V, V) matrix that averages over each vertex's neighbors."""
        return sparse.diags_array(1 / self.adjacency.sum(axis=1)) @ self.adjacency

    def smooth_vertex_values(self, values: FloatArray, strength: float) -> FloatArray:
        """Smooth (V, N) `values` by a bi-Laplacian penalty, which shrinks less than averaging."""
        return _factorize_smoothing_system(self, strength).solve(values.astype(float))

    @cached_property
    def face_neighbors(self) -> IntArray:
        """The (F, 3) indices of the faces across each face's edges; -1 at a boundary."""
        return igl.triangle_triangle_adjacency(self.faces)[0]

    @cached_property
    def is_closed(self) -> bool:
        """Whether the mesh has no boundary edge."""
        return bool((self.face_neighbors >= 0).all())

    @cached_property
    def tangent_operator(self) -> sparse.csr_array:
        """The (2V, V) matrix whose rows 2i and 2i + 1 are Loop's tangent masks at vertex i.

        The cross product of both tangents is the outward normal, in proportion to the vertex's
        area, so the normals of a subset of the vertices are cheap to compute.
        """
        corner_vertices, next_vertices, previous_vertices = (
            np.roll(self.faces, -shift, axis=1).ravel() for shift in range(3)
        )
        valences = np.bincount(corner_vertices)
        vertex_count = len(valences)
        next_neighbor = sparse.csr_array((previous_vertices, (corner_vertices, next_vertices)))
        neighbors = next_vertices[np.unique(corner_vertices, return_index=True)[1]]
        rows, columns, values = [], [], []
        for ring_index in range(valences.max()):
            indices = np.flatnonzero(valences > ring_index)
            angles = 2 * np.pi * ring_index / valences[indices]
            rows += [2 * indices, 2 * indices + 1]
            columns += [neighbors[indices]] * 2
            values += [np.cos(angles) / valences[indices], np.sin(angles) / valences[indices]]
            neighbors = next_neighbor[np.arange(vertex_count), neighbors]
        entries = np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))
        return sparse.csr_array(entries, shape=(2 * vertex_count, vertex_count), dtype=np.float32)


@lru_cache(maxsize=4)
def _factorize_smoothing_system(topology: MeshTopology, strength: float) -> SuperLU:
    bilaplacian = topology.laplacian @ topology.laplacian
    return splu(sparse.csc_matrix(sparse.eye_array(bilaplacian.shape[0]) + strength * bilaplacian))
