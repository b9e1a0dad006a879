"""The deviation of a shape from the model's training population."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core.arrays import FloatArray, compute_row_norms, dot_rows
from ..geometry.point_cloud import OrientedPointCloud
from ..geometry.pose import Pose
from ..geometry.surface import Surface
from ..model.shape_model import ShapeModel

OUTLIER_SCORE_KEY = "shape_outlier_score"
_SCORED_MODE_COUNT = 30


@dataclass(frozen=True, eq=False)
class ShapeOutlierScore:
    """The deviation of a shape from the mean, after removing pose and scale.

    `score` is the root mean square of the leading β. `vertex_z_scores` are the (V,) outward
    displacements from the mean surface, in units of the model's SD at each vertex.
    """

    score: float
    vertex_z_scores: FloatArray

    @classmethod
    def from_surface(cls, surface: Surface, model: ShapeModel) -> Self:
        """Score a `surface` whose vertices correspond to those of `model`."""
        mean = model.instance()
        radius_mm = OrientedPointCloud.sample_faces(surface, 1).rms_radius_mm
        scaled_vertices = surface.vertices / (radius_mm / model.mean_point_cloud.rms_radius_mm)
        aligned_vertices = Pose.from_point_pairs(scaled_vertices, model.mean).apply(scaled_vertices)
        beta = model.project(aligned_vertices)[:_SCORED_MODE_COUNT]
        # Each mode's change of scale is removed from the SD too.
        centered = mean.vertices - mean.center
        mode_scales = centered.ravel().astype(np.float32) @ model.basis_matrix / np.sum(centered**2)
        normal_modes = np.einsum("vi,vik->vk", mean.normals.astype(np.float32), model.basis)
        scaling_modes = np.outer(dot_rows(centered, mean.normals), mode_scales)
        sd_mm = compute_row_norms(normal_modes - scaling_modes)
        return cls(
            float(np.sqrt(np.mean(beta**2))),
            dot_rows(aligned_vertices - model.mean, mean.normals) / (sd_mm + 1e-3),
        )


def get_population_name(model: ShapeModel) -> str:
    """Return the description of the reference population of the model's percentiles."""
    default_name = "The scans that this model was first built from"
    return model.provenance.get("population", default_name)
