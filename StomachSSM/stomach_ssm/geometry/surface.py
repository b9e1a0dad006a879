"""Triangle surfaces."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from functools import cached_property

import igl
import numpy as np

from ..core.arrays import FloatArray, IntArray, compute_row_norms, cross_rows, dot_rows

_QUERY_CELL_SIZE_MM = 12.0


@dataclass(frozen=True, eq=False)
class Surface:
    """(V, 3) `vertices` in RAS mm, and (F, 3) `faces`, counterclockwise from outside."""

    vertices: FloatArray
    faces: IntArray

    def __post_init__(self) -> None:
        # libigl accepts only these dtypes.
        object.__setattr__(self, "vertices", np.ascontiguousarray(self.vertices, np.float64))
        object.__setattr__(self, "faces", np.ascontiguousarray(self.faces, np.int64))

    @classmethod
    def from_parts(cls, *parts: Surface) -> Surface:
        """Concatenate `parts` into one surface, without merging vertices."""
        index_offsets = np.cumsum([0, *(len(part.vertices) for part in parts)])
        faces = [part.faces + offset for part, offset in zip(parts, index_offsets, strict=False)]
        return cls(np.vstack([part.vertices for part in parts]), np.vstack(faces))

    def with_vertices(self, vertices: FloatArray) -> Surface:
        """Return a surface with these (V, 3) `vertices` and the same faces."""
        return Surface(vertices, self.faces)

    def apply_affine(self, affine: FloatArray) -> Surface:
        """Apply a (4, 4) `affine`. A reflection also reverses the faces, so they stay outward."""
        linear = affine[:3, :3]
        faces = self.faces[:, ::-1] if np.linalg.det(linear) < 0 else self.faces
        return Surface(self.vertices @ linear.T + affine[:3, 3], faces)

    @cached_property
    def face_corners(self) -> FloatArray:
        """The (3, F, 3) positions of the first, second and third corner of each face."""
        return self.vertices.take(self.faces.T, axis=0)

    @cached_property
    def face_centers(self) -> FloatArray:
        """The (F, 3) face centroids."""
        first, second, third = self.face_corners
        return (first + second + third) / 3

    @cached_property
    def area_vectors(self) -> FloatArray:
        """The (F, 3) outward face normals, scaled by the face areas in mm²."""
        first, second, third = self.face_corners
        return cross_rows(second - first, third - first) / 2

    @cached_property
    def face_areas(self) -> FloatArray:
        """The (F,) face areas in mm²."""
        return compute_row_norms(self.area_vectors)

    @cached_property
    def vertex_area_vectors(self) -> FloatArray:
        """The (V, 3) sums of one third of the area vector of each adjacent face."""
        corner_vectors = self.area_vectors.repeat(3, axis=0) / 3
        return np.column_stack([np.bincount(self.faces.ravel(), axis) for axis in corner_vectors.T])

    @cached_property
    def normals(self) -> FloatArray:
        """The (V, 3) outward unit vertex normals."""
        return np.nan_to_num(igl.per_vertex_normals(self.vertices, self.faces))

    @cached_property
    def area_mm2(self) -> float:
        """The total surface area."""
        return float(self.face_areas.sum())

    @cached_property
    def center(self) -> FloatArray:
        """The (3,) area-weighted centroid in mm."""
        return self.face_areas @ self.face_centers / self.area_mm2

    @cached_property
    def volume_ml(self) -> float:
        """The enclosed volume, which is negative if the faces are oriented inward."""
        return float(dot_rows(self.face_centers - self.center, self.area_vectors).sum() / 3000)

    @cached_property
    def _tree_holder(self) -> list[igl.AABB]:
        """The AABB tree, in a list that is cleared at exit: libigl reports a live one as a leak."""
        holder = [igl.AABB()]
        holder[0].init(self.vertices, self.faces)
        weakref.finalize(self, holder.clear)
        return holder

    def find_closest_points(self, points: FloatArray) -> tuple[FloatArray, IntArray, FloatArray]:
        """Find the closest surface point to each of (N, 3) `points`.

        Returns the (N,) distances in mm, the (N,) face indices and the (N, 3) positions.
        """
        points = np.ascontiguousarray(points, np.float64)
        # Spatially sorted queries traverse the same tree nodes, which stay in the CPU cache.
        order = np.lexsort(np.floor(points / _QUERY_CELL_SIZE_MM).T)
        squared_distances, face_indices, closest_points = self._tree_holder[0].squared_distance(
            self.vertices, self.faces, points[order]
        )
        inverse_order = np.argsort(order)
        return (
            np.sqrt(squared_distances[inverse_order]),
            face_indices[inverse_order],
            closest_points[inverse_order],
        )

    def compute_signed_distances(self, points: FloatArray) -> FloatArray:
        """Return the (N,) distances in mm of (N, 3) `points`, positive outside the surface."""
        distances, face_indices, closest_points = self.find_closest_points(points)
        return np.copysign(
            distances, dot_rows(points - closest_points, self.area_vectors[face_indices])
        )

    def compute_barycentric_weights(self, face_indices: IntArray, points: FloatArray) -> FloatArray:
        """Return the (N, 3) coordinates of `points` in their faces, clamped to the interior."""
        weights = igl.barycentric_coordinates(points, *self.face_corners.take(face_indices, axis=1))
        weights = np.nan_to_num(weights).clip(1e-6, 1)
        return weights / weights.sum(axis=1, keepdims=True)

    def compute_geodesic_distances(self, source_index: int) -> FloatArray:
        """Return the (V,) exact geodesic distances in mm from the vertex `source_index`."""
        all_indices = np.arange(len(self.vertices))
        return igl.exact_geodesic(
            self.vertices, self.faces, VS=np.array([source_index]), VT=all_indices
        )

    def extract_longest_isoline(self, values: FloatArray, level: float) -> FloatArray:
        """Return the longest closed (N, 3) polyline on which the (V,) `values` equal `level`."""
        points, edges, _ = igl.isolines(self.vertices, self.faces, values, np.array([level]))
        loop_of_point = igl.vertex_components(edges)
        edges = edges[loop_of_point[edges[:, 0]] == np.bincount(loop_of_point).argmax()]
        return points[igl.edges_to_path(edges)[0]]
