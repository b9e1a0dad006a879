"""Distances along a surface, from points that need not be vertices."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from ..core.arrays import FloatArray, IntArray, compute_row_norms, dot_rows
from .surface import Surface
from .topology import MeshTopology


class GeodesicGraph:
    """Shortest paths over the arcs between vertices that are at most three edges apart.

    On the template's mesh they are within about 1% of exact geodesics, in a tenth of the time.
    """

    def __init__(self, surface: Surface, topology: MeshTopology) -> None:
        self.surface = surface
        one_ring = topology.adjacency + sparse.eye_array(len(surface.vertices))
        self._neighborhoods = sparse.csr_array(one_ring @ one_ring @ one_ring)

    @cached_property
    def _arcs(self) -> sparse.csr_array:
        return self._measure_arcs(self.surface.vertices, self.surface.normals, self._neighborhoods)

    def compute_distances(self, sources: FloatArray) -> tuple[FloatArray, IntArray]:
        """Return each vertex's distance in mm from the nearest of `sources`, and that one's index.

        `sources` are (N, 3) points on the surface. Both results have shape (V,).
        """
        vertex_count, source_count = len(self.surface.vertices), len(sources)
        face_indices = self.surface.find_closest_points(sources)[1]
        corners = self.surface.faces[face_indices, 0]
        source_arcs = self._measure_arcs(
            sources, self.surface.normals[corners], self._neighborhoods[corners]
        )
        graph = sparse.csr_matrix(sparse.vstack([self._arcs, source_arcs]))
        graph.resize((vertex_count + source_count,) * 2)
        # The csgraph of SciPy 1.13 takes only 32-bit indices.
        graph.indices, graph.indptr = graph.indices.astype(np.int32), graph.indptr.astype(np.int32)
        distances_mm, _, nearest_nodes = dijkstra(
            graph,
            indices=vertex_count + np.arange(source_count),
            min_only=True,
            return_predecessors=True,
        )
        return distances_mm[:vertex_count], nearest_nodes[:vertex_count] - vertex_count

    def interpolate_values(self, vertex_values: FloatArray, points: FloatArray) -> FloatArray:
        """Return (V,) or (V, K) `vertex_values` where the surface is closest to `points`."""
        _, face_indices, closest_points = self.surface.find_closest_points(points)
        weights = self.surface.compute_barycentric_weights(face_indices, closest_points)
        return np.einsum("nc,nc...->n...", weights, vertex_values[self.surface.faces[face_indices]])

    def _measure_arcs(
        self, points: FloatArray, normals: FloatArray, pattern: sparse.csr_array
    ) -> sparse.csr_array:
        """Return the lengths of the cubic arcs that are tangent to the surface at both ends."""
        rows = np.repeat(np.arange(len(points)), np.diff(pattern.indptr))
        chords = self.surface.vertices[pattern.indices] - points[rows]
        # A stored zero would not count as an edge.
        chords_mm = compute_row_norms(chords) + 1e-9
        first, last = (
            np.arcsin((dot_rows(chords, end_normals) / chords_mm).clip(-1, 1))
            for end_normals in (normals[rows], self.surface.normals[pattern.indices])
        )
        lengths_mm = chords_mm * (1 + (2 * first**2 + 2 * last**2 - first * last) / 30)
        return sparse.csr_array((lengths_mm, pattern.indices, pattern.indptr), pattern.shape)
