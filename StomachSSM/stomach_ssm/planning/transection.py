"""A straight cut across the stomach, from the lesser curvature to the greater."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from ..core.arrays import BoolArray, FloatArray, compute_row_norms, normalize_rows
from ..geometry.polylines import interpolate_rows
from .resection import StomachSolid
from .wall_coordinates import WallCoordinates

_FAR_MM = 100.0


@dataclass(frozen=True, eq=False)
class Transection:
    """The cut through the points at `fractions` of the lesser and the greater curvature.

    Its plane contains the direction from the posterior wall to the anterior. Where the plane
    meets the stomach a second time, as in the other limb of a J, it does not cut.
    """

    wall: WallCoordinates
    fractions: tuple[float, ...]

    @cached_property
    def endpoints(self) -> FloatArray:
        """(2, 3) points on the lesser and the greater curvature."""
        curves = self.wall.lesser, self.wall.greater
        return np.vstack(
            [
                interpolate_rows(np.array([fraction]), np.linspace(0, 1, len(curve)), curve)
                for fraction, curve in zip(self.fractions, curves, strict=True)
            ]
        )

    @cached_property
    def normal(self) -> FloatArray:
        """The plane's unit normal, which points distally."""
        surface, (lesser, greater) = self.wall.surface, self.endpoints
        distances_mm = compute_row_norms(surface.vertices - (lesser + greater) / 2)
        weights = np.exp(-2 * (distances_mm / np.linalg.norm(greater - lesser)) ** 2)
        forward = (weights * np.where(self.wall.is_anterior, 1, -1)) @ surface.vertex_area_vectors
        return normalize_rows(np.cross(greater - lesser, forward)[None])[0]

    @cached_property
    def _heights_mm(self) -> FloatArray:
        return (self.wall.surface.vertices - self.endpoints[0]) @ self.normal

    @cached_property
    def _sides(self) -> tuple[BoolArray, BoolArray]:
        """Whether each vertex is distal, and whether the plane's nearest loop is the cut."""
        vertices, faces = self.wall.surface.vertices, self.wall.surface.faces
        starts, ends = faces.ravel(), faces[:, [1, 2, 0]].ravel()
        is_above = self._heights_mm > 0
        is_crossing = is_above[starts] != is_above[ends]

        def label_components(is_removed: BoolArray) -> np.ndarray:
            edges = starts[~is_removed], ends[~is_removed]
            graph = sparse.csr_matrix((np.ones(len(edges[0])), edges), (len(vertices),) * 2)
            return connected_components(graph, connection="strong")[1]

        labels = label_components(is_crossing)
        if labels.max() < 2:
            return is_above, np.ones_like(is_above)
        rising = np.flatnonzero(is_crossing & is_above[ends])
        # One pair of components meets at each loop. The cut is the one at the greater curvature.
        edge = rising[compute_row_norms(vertices[ends[rising]] - self.endpoints[1]).argmin()]
        is_beside = np.isin(labels, labels[[starts[edge], ends[edge]]])
        is_cut = is_crossing & is_beside[starts] & is_beside[ends]
        labels = label_components(is_cut)
        nearest = dijkstra(
            sparse.csr_matrix((np.ones(len(starts)), (starts, ends))),
            indices=np.unique(starts[is_crossing]),
            min_only=True,
            return_predecessors=True,
        )[2]
        return labels == labels[ends[edge]], np.isin(nearest, starts[is_cut])

    @cached_property
    def distal_depths_mm(self) -> FloatArray:
        """(V,) values that are zero on the cut and positive distal to it."""
        is_distal, is_near = self._sides
        return np.where(is_near, self._heights_mm, np.where(is_distal, _FAR_MM, -_FAR_MM))

    @property
    def is_separating(self) -> bool:
        """Whether the GEJ is proximal to the cut and the pylorus distal."""
        gej, pylorus = (self.wall.anatomy.landmark_vertices[name] for name in ("GEJ", "Pylorus"))
        return bool(self.distal_depths_mm[gej] < 0 < self.distal_depths_mm[pylorus])

    def compute_min_on_line(self, vertex_values: FloatArray) -> float:
        """Return the minimum of (V,) `vertex_values` on the resection line."""
        faces, depths_mm = self.wall.surface.faces, self.distal_depths_mm
        starts, ends = faces.ravel(), faces[:, [1, 2, 0]].ravel()
        is_cut = (depths_mm[starts] > 0) & (depths_mm[ends] <= 0)
        starts, ends = starts[is_cut], ends[is_cut]
        weights = depths_mm[starts] / (depths_mm[starts] - depths_mm[ends])
        values = (1 - weights) * vertex_values[starts] + weights * vertex_values[ends]
        return float(values.min(initial=np.inf))

    def compute_distal_field(self, solid: StomachSolid) -> FloatArray:
        """Return `distal_depths_mm` as a field on `solid.box`."""
        x, y, z = solid.box.compute_offsets(self.endpoints[0])
        a, b, c = self.normal.tolist()
        heights_mm = a * x + b * y + c * z
        is_distal, is_near = self._sides
        if is_near.all():
            return heights_mm
        sides = solid.sample_closest_values(np.where(is_near, 0, np.where(is_distal, 1, -1)))
        return np.where(np.abs(sides) < 0.5, heights_mm, _FAR_MM * sides)
