"""Features that compare a scan with the stomachs of a shape model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from ..core.arrays import FloatArray, compute_row_norms
from ..geometry.clearance import compute_inverse_ball_radii
from ..geometry.point_cloud import OrientedPointCloud
from ..geometry.surface import Surface
from ..measurement.centerline import Centerline, get_longitudinal_coordinates
from ..measurement.outlier_score import ShapeOutlierScore
from ..model.shape_model import ShapeModel
from ..registration.initialization import Initialization
from ..registration.pose_search import compute_mirrored_energy
from ..scan.scan import Scan

# The bundled classifier was trained with these values and with this order of features.
_SURFEL_COUNT = 600
_AREA_SURFEL_COUNT = 1500
_LONGITUDINAL_BIN_COUNT = 6
_SURFACE_CELL_COUNT = 16
_REFERENCE_LENGTH_MM = 25.0


@dataclass(frozen=True, eq=False)
class ShapeFeatures:
    """A scan with its pose search and `full_model_surface`, the fit with all modes of `model`."""

    model: ShapeModel
    scan: Scan
    initialization: Initialization
    full_model_surface: Surface

    @cached_property
    def mirrored_energy(self) -> float:
        """The energy of the pose search on the mirror image of the scan."""
        return compute_mirrored_energy(self.model, self.scan.point_cloud)

    @cached_property
    def shape_outlier(self) -> ShapeOutlierScore:
        """The outlier score of `full_model_surface`."""
        return ShapeOutlierScore.from_surface(self.full_model_surface, self.model)

    def compute_feature_vector(self) -> FloatArray:
        """Return the (F,) input of the organ classifier. Each feature is of the order of 1."""
        scan, pose = self.scan, self.initialization.selected_candidate.unscaled_parameters.pose
        ratios = np.hstack(
            [self._compute_fit_errors(), self._compute_scan_sizes(), self._compute_fitted_sizes()]
        )
        cap_area_fraction = 1 - scan.point_cloud.areas.sum() / scan.full_point_cloud.areas.sum()
        return np.r_[
            np.log(ratios.clip(0.03, 100)),
            pose.rotation.ravel(),
            min(pose.angle_deg / 45, 2),
            4 * cap_area_fraction,
            scan.is_truncated_by_scanner,
        ]

    def _compute_fit_errors(self) -> FloatArray:
        cloud = self.scan.point_cloud.downsample_on_grid(_SURFEL_COUNT)
        distances_mm = self.full_model_surface.find_closest_points(cloud.points)[0]
        energies = *self.initialization.shape_only_candidate.energies[-2:], self.mirrored_energy
        return np.r_[self.shape_outlier.score, energies, distances_mm @ cloud.weights + 0.1]

    def _compute_scan_sizes(self) -> FloatArray:
        full_cloud = self.scan.full_point_cloud
        cloud = full_cloud.downsample_on_grid(_SURFEL_COUNT)
        widths_mm = _compute_widths_mm(cloud)
        vertex_indices = KDTree(self.full_model_surface.vertices).query(cloud.points)[1]
        coordinates = get_longitudinal_coordinates(self.model.anatomy)[vertex_indices]
        bin_indices = (coordinates * _LONGITUDINAL_BIN_COUNT).astype(int)
        area_mm2 = full_cloud.downsample_on_grid(_AREA_SURFEL_COUNT).areas.sum()
        sizes_mm: list[ArrayLike] = [
            full_cloud.principal_sds_mm,
            3000 * self.scan.surface.volume_ml / area_mm2,
            np.percentile(widths_mm, [5, 20, 50, 80]),
        ]
        for bin_index in range(_LONGITUDINAL_BIN_COUNT):
            is_in_bin = bin_indices == bin_index
            bin_widths_mm = widths_mm[is_in_bin] if is_in_bin.any() else widths_mm
            sizes_mm.append(np.percentile(bin_widths_mm, [50, 90]))
        return np.hstack(sizes_mm) / _REFERENCE_LENGTH_MM

    def _compute_fitted_sizes(self) -> FloatArray:
        """Staircase artifacts of thick slices reduce the widths of the scan, but not of the fit."""
        cloud = OrientedPointCloud.sample_faces(self.full_model_surface, 1)
        widths_mm = _compute_widths_mm(cloud.downsample_on_grid(_SURFEL_COUNT))
        centerline = Centerline.from_surface(self.full_model_surface, self.model.anatomy)
        mean_surface = self.model.instance()
        # The first vertices are evenly distributed, so their Voronoi cells have similar areas.
        cell_centers = mean_surface.vertices[:_SURFACE_CELL_COUNT]
        cell_indices = KDTree(cell_centers).query(mean_surface.vertices)[1]
        fitted_areas, mean_areas = (
            np.bincount(cell_indices, compute_row_norms(surface.vertex_area_vectors))
            for surface in (self.full_model_surface, mean_surface)
        )
        radius_ratio = self.model.mean_point_cloud.rms_radius_mm / cloud.rms_radius_mm
        return np.r_[
            np.percentile(widths_mm, [20, 50, 80]) / _REFERENCE_LENGTH_MM,
            centerline.cross_section_areas_cm2[4::8] / 10,
            centerline.arc_lengths_mm[-1] / 200,
            fitted_areas / mean_areas * radius_ratio**2,
        ]


def _compute_widths_mm(cloud: OrientedPointCloud) -> FloatArray:
    """Return the (N,) diameters of the largest inscribed ball at each point."""
    return 2 / compute_inverse_ball_radii(cloud.points, -cloud.normals, cloud.points).clip(1e-3)
