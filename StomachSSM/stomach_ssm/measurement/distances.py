"""Surface distances between a fitted surface and the scan."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core.arrays import FloatArray
from ..geometry.point_cloud import OrientedPointCloud
from ..geometry.surface import Surface
from ..scan.scan import Scan

_SCAN_POINT_COUNT = 6000


@dataclass(frozen=True)
class SurfaceDistances:
    """Statistics of the point-to-triangle distances in mm, weighted by area on each surface."""

    symmetric_mean_mm: float
    model_to_scan_mm: float
    scan_to_model_mm: float
    p95_mm: float
    max_mm: float

    @classmethod
    def from_surface_and_scan(cls, fitted_surface: Surface, scan: Scan) -> Self:
        """Measure the distances in both directions, except for points on or beyond a cut plane."""
        model_cloud = OrientedPointCloud.sample_faces(fitted_surface, 1)
        scan_cloud = OrientedPointCloud.sample_faces(scan.surface, _SCAN_POINT_COUNT)
        if scan.is_truncated:
            is_observed = scan.point_cloud.compute_observed_mask(model_cloud.points)
            if is_observed.any():
                model_cloud = OrientedPointCloud(
                    model_cloud.points[is_observed], model_cloud.area_vectors[is_observed]
                )
                scan_cloud = scan_cloud.remove_caps(scan.cut_planes)
        scan_cloud = scan_cloud.resample_by_area(_SCAN_POINT_COUNT)
        model_to_scan_mm = scan.surface.find_closest_points(model_cloud.points)[0]
        scan_to_model_mm = fitted_surface.find_closest_points(scan_cloud.points)[0]
        distances_mm = np.append(model_to_scan_mm, scan_to_model_mm)
        weights = np.append(model_cloud.weights, scan_cloud.weights) / 2
        return cls(
            symmetric_mean_mm=float(distances_mm @ weights),
            model_to_scan_mm=float(model_to_scan_mm @ model_cloud.weights),
            scan_to_model_mm=float(scan_to_model_mm @ scan_cloud.weights),
            p95_mm=compute_weighted_quantile(distances_mm, weights, 0.95),
            max_mm=float(distances_mm.max()),
        )

    @classmethod
    def from_dict(cls, document: Mapping[str, float]) -> Self:
        """Read the stored form. Raises KeyError if a key of `to_dict` is missing."""
        return cls(
            symmetric_mean_mm=document["symmetric_mean_mm"],
            model_to_scan_mm=document["model_to_scan_mm"],
            scan_to_model_mm=document["scan_to_model_mm"],
            p95_mm=document["p95_mm"],
            max_mm=document["max_mm"],
        )

    def to_dict(self) -> dict[str, float]:
        """Return the stored form, as in fit.json, results.csv, case.json and scenes."""
        return {
            "symmetric_mean_mm": self.symmetric_mean_mm,
            "model_to_scan_mm": self.model_to_scan_mm,
            "scan_to_model_mm": self.scan_to_model_mm,
            "p95_mm": self.p95_mm,
            "max_mm": self.max_mm,
        }


def compute_weighted_quantile(values: FloatArray, weights: FloatArray, probability: float) -> float:
    """Return the smallest of `values` at which the weighted CDF reaches `probability`.

    It equals `np.quantile(weights=weights, method="inverted_cdf")`, which NumPy 1.26 lacks.
    """
    order = np.argsort(values)
    cumulative_weights = np.cumsum(weights[order], dtype=np.float64)
    index = np.searchsorted(cumulative_weights / cumulative_weights[-1], probability)
    return float(values[order[index]])
