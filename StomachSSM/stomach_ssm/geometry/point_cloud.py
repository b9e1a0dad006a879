"""A surface represented by surfels, each a point with a normal and an area."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..core.arrays import BoolArray, FloatArray, compute_row_norms, normalize_rows
from .surface import Surface

DEFAULT_SURFEL_COUNT = 12000
# Points within this distance of a cut plane count as unobserved.
CUT_MARGIN_MM = 1.2
# A cut oblique to the voxel grid is stepped, so surfels parallel to it get a wider margin.
_MIN_CAP_COSINE = 0.85
_CAP_MARGIN_MM = 3 * CUT_MARGIN_MM
_SUBSET_FACE_COUNT = 20000
# A surface intersects about this many grid cells per cell-sized square of its area.
_CELLS_PER_SQUARE = 1.2
# Slivers at a cell's corner, and cells with two opposed sheets, have no reliable normal. Their net
# area is less than this fraction of a cell-sized square.
_MIN_SURFEL_AREA_FRACTION = 0.15
# The increment of the R2 low-discrepancy sequence, which spreads any number of points evenly.
_R2_INCREMENT = np.array([0.7548776662466927, 0.5698402909980532])


@dataclass(frozen=True, eq=False)
class OrientedPointCloud:
    """(N, 3) `points` in mm, and (N, 3) outward `area_vectors` whose norms are areas in mm².

    The surface is unobserved beyond the (M, 4) `cut_planes`, each an outward normal and an offset.
    """

    points: FloatArray
    area_vectors: FloatArray
    cut_planes: FloatArray = field(default_factory=lambda: np.empty((0, 4)))
    _downsampled_by_count: dict[int, OrientedPointCloud] = field(default_factory=dict, repr=False)

    @classmethod
    def from_surface(
        cls, surface: Surface, count: int = DEFAULT_SURFEL_COUNT
    ) -> OrientedPointCloud:
        """Convert `surface` to about `count` evenly spaced surfels."""
        return cls.sample_faces(surface, count).downsample_on_grid(count)

    @classmethod
    def from_face_subset(cls, surface: Surface) -> OrientedPointCloud:
        """Sample every n-th face of a fine mesh, which suffices for all steps but refinement."""
        stride = max(len(surface.faces) // _SUBSET_FACE_COUNT, 1)
        subset = Surface(surface.vertices, surface.faces[::stride])
        samples = cls.sample_faces(subset, DEFAULT_SURFEL_COUNT)
        return cls(samples.points, stride * samples.area_vectors)

    @classmethod
    def sample_faces(cls, surface: Surface, count: int) -> OrientedPointCloud:
        """Sample one point per face, and more on faces larger than 1/`count` of the total area."""
        sample_counts = np.ceil(surface.face_areas * count / surface.area_mm2).astype(int)
        if (sample_counts <= 1).all():
            return cls(surface.face_centers, surface.area_vectors)
        face_indices = np.repeat(np.arange(len(sample_counts)), sample_counts)
        first_sample_indices = np.cumsum(sample_counts) - sample_counts
        indices_in_face = np.arange(len(face_indices)) - first_sample_indices[face_indices]
        uv = (1 / 3 + indices_in_face[:, None] * _R2_INCREMENT) % 1
        uv = np.where(uv.sum(axis=1, keepdims=True) > 1, 1 - uv, uv)
        first, second, third = surface.face_corners.take(face_indices, axis=1)
        points = first + uv[:, :1] * (second - first) + uv[:, 1:] * (third - first)
        area_vectors = surface.area_vectors.take(face_indices, axis=0)
        return cls(points, area_vectors / sample_counts[face_indices, None])

    @cached_property
    def areas(self) -> FloatArray:
        """The (N,) surfel areas in mm²."""
        return compute_row_norms(self.area_vectors)

    @cached_property
    def weights(self) -> FloatArray:
        """The (N,) surfel areas, normalized to sum to one."""
        return self.areas / self.areas.sum()

    @cached_property
    def normals(self) -> FloatArray:
        """The (N, 3) outward unit normals."""
        return normalize_rows(self.area_vectors)

    @cached_property
    def center(self) -> FloatArray:
        """The (3,) area-weighted centroid in mm."""
        return self.weights @ self.points

    @property
    def opening_vector(self) -> FloatArray:
        """The (3,) outward area vector of the cuts over the observed area; zero without cuts."""
        if not len(self.cut_planes):
            return np.zeros(3)
        return -self.area_vectors.sum(axis=0) / self.areas.sum()

    @cached_property
    def _centered_points(self) -> FloatArray:
        """Stored as (3, N), since NumPy is slow along a last axis of length three."""
        return np.subtract(self.points.T, self.center[:, None], order="C")

    @cached_property
    def _covariance(self) -> FloatArray:
        weighted = self._centered_points * self.weights
        return np.array([[row @ column for column in self._centered_points] for row in weighted])

    @cached_property
    def rms_radius_mm(self) -> float:
        """The root mean square distance from `center`, by which sizes are compared."""
        return float(np.sqrt(np.trace(self._covariance)))

    @property
    def principal_sds_mm(self) -> FloatArray:
        """The (3,) standard deviations along the principal axes, in ascending order."""
        return np.sqrt(np.linalg.eigvalsh(self._covariance))

    @cached_property
    def principal_axes(self) -> FloatArray:
        """The (3, 3) rotation matrix whose columns are the principal axes."""
        axes = np.linalg.eigh(self._covariance)[1]
        return axes * np.linalg.det(axes)

    def apply_linear_transform(self, matrix: FloatArray) -> OrientedPointCloud:
        """Apply a (3, 3) `matrix` that only scales uniformly, rotates or reflects."""
        scale = abs(np.linalg.det(matrix)) ** (1 / 3)
        cut_planes = np.column_stack(
            [self.cut_planes[:, :3] @ matrix.T / scale, self.cut_planes[:, 3] * scale]
        )
        return OrientedPointCloud(
            self.points @ matrix.T, self.area_vectors @ matrix.T * scale, cut_planes
        )

    def remove_caps(self, cut_planes: FloatArray) -> OrientedPointCloud:
        """Return the cloud with these (M, 4) `cut_planes`, without their caps and rims."""
        distances_mm = np.abs(self.points @ cut_planes[:, :3].T + cut_planes[:, 3])
        is_parallel = self.normals @ cut_planes[:, :3].T > _MIN_CAP_COSINE
        is_kept = (distances_mm >= np.where(is_parallel, _CAP_MARGIN_MM, CUT_MARGIN_MM)).all(axis=1)
        return OrientedPointCloud(self.points[is_kept], self.area_vectors[is_kept], cut_planes)

    def compute_observed_mask(self, points: FloatArray) -> BoolArray:
        """Return which of (N, 3) `points` lie over `CUT_MARGIN_MM` inside every cut plane."""
        signed_distances_mm = points @ self.cut_planes[:, :3].T + self.cut_planes[:, 3]
        return np.all(signed_distances_mm < -CUT_MARGIN_MM, axis=1)

    def resample_by_area(self, count: int) -> OrientedPointCloud:
        """Select `count` of the points by systematic sampling, and give them equal areas."""
        indices = np.searchsorted(np.cumsum(self.weights), (np.arange(count) + 0.5) / count)
        area_vectors = self.areas.sum() / count * normalize_rows(self.area_vectors[indices])
        return OrientedPointCloud(self.points[indices], area_vectors, self.cut_planes)

    def downsample_on_grid(self, count: int) -> OrientedPointCloud:
        """Return about `count` surfels, averaged over the cells of a grid. The result is cached.

        Averaging removes the voxel steps from the normals. The grid follows the principal axes,
        so the surfels depend neither on the order of the faces nor on the pose.
        """
        if count not in self._downsampled_by_count:
            cell_area_mm2 = float(self.areas.sum()) * _CELLS_PER_SQUARE / count
            self._downsampled_by_count[count] = self._average_over_cells(cell_area_mm2)
        return self._downsampled_by_count[count]

    def _average_over_cells(self, cell_area_mm2: float) -> OrientedPointCloud:
        cells = np.floor((self.principal_axes.T / np.sqrt(cell_area_mm2)) @ self._centered_points)
        low, high = cells.min(axis=1), cells.max(axis=1)
        strides = np.cumprod([1, *(high - low + 1)[:2]])
        cell_indices = (strides @ cells - strides @ low).astype(np.intp)
        # Numbering the occupied cells through a lookup table is much faster than sorting.
        is_occupied = np.zeros(cell_indices.max() + 1, dtype=bool)
        is_occupied[cell_indices] = True
        surfel_of_cell = np.empty(len(is_occupied), np.intp)
        surfel_of_cell[is_occupied] = np.arange(np.count_nonzero(is_occupied))
        surfel_indices = surfel_of_cell[cell_indices]
        area_vectors: np.ndarray = np.column_stack(
            [np.bincount(surfel_indices, axis) for axis in self.area_vectors.T]
        )
        moments = np.column_stack(
            [np.bincount(surfel_indices, axis * self.areas) for axis in self._centered_points]
        )
        is_valid = compute_row_norms(area_vectors) > _MIN_SURFEL_AREA_FRACTION * cell_area_mm2
        offsets = moments[is_valid] / np.bincount(surfel_indices, self.areas)[is_valid, None]
        return OrientedPointCloud(self.center + offsets, area_vectors[is_valid], self.cut_planes)
