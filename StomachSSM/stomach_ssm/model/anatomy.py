"""The mesh connectivity and anatomical labels that all shapes of a model share."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.landmarks import Landmarks
from ..geometry.topology import MeshTopology

REGION_NAMES = ("cardia", "fundus", "body", "antrum", "pylorus")
CURVE_NAMES = ("greater_curvature", "lesser_curvature", "oesophageal_opening", "pyloric_opening")


@dataclass(frozen=True, eq=False)
class SurfaceCurve:
    """A polyline on the surface, as (N, 3) `vertex_indices` and barycentric `weights`."""

    vertex_indices: IntArray
    weights: FloatArray

    def on(self, vertices: FloatArray) -> FloatArray:
        """Return the (N, 3) points of this curve on a surface with (V, 3) `vertices`."""
        return np.einsum("nc,nci->ni", self.weights, vertices[self.vertex_indices])


@dataclass(frozen=True, eq=False)
class Anatomy:
    """The faces, landmarks, curves and regions. Any prefix of the vertices is evenly spread.

    The curvatures run from the GEJ to the pylorus, and the openings are closed curves. `regions`
    holds the (V,) indices into `REGION_NAMES`.
    """

    faces: IntArray
    landmark_vertices: Mapping[str, int]
    curves: Mapping[str, SurfaceCurve]
    regions: IntArray

    @cached_property
    def topology(self) -> MeshTopology:
        """The connectivity of `faces`."""
        return MeshTopology(self.faces)

    def get_landmark_positions(self, vertices: FloatArray) -> Landmarks:
        """Return the landmarks of a surface with (V, 3) `vertices`."""
        return {label: vertices[index] for label, index in self.landmark_vertices.items()}
