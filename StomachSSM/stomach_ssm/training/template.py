"""Deriving the template from the average of many stomachs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import igl
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..core.arrays import BoolArray, FloatArray, compute_row_norms, dot_rows
from ..core.landmarks import OPENING_LABELS
from ..core.parallel import TaskExecutor
from ..geometry.pose import Pose
from ..geometry.procrustes import align_procrustes
from ..geometry.remeshing import remesh_surface
from ..geometry.shells import extract_outer_shells
from ..geometry.surface import Surface
from ..geometry.voxels import extract_isosurface
from ..model.anatomy import Anatomy
from ..model.shape_model import ShapeModel
from ..synthesis.rigging import ensure_rig
from .cohort import Cohort, TrainingCase
from .coregistration import coregister_cohort, stack_shapes
from .deformation_prior import build_deformation_prior
from .labeling import label_anatomy
from .result import BuildResult
from .summaries import build_cohort_provenance

VERTEX_COUNT = 3424
_GRID_SPACING_MM = 4.0
_GRID_MM = np.arange(-140.0, 141.0, _GRID_SPACING_MM)
_SMOOTHING_STRENGTH = 3.0


def derive_template(cohort: Cohort, executor: TaskExecutor) -> BuildResult:
    """Return a rigged model without modes. Raises InputError if too few cases have both openings.

    A voxel average erodes the thin antrum, so it only initializes a co-registration, whose mean
    is then remeshed.
    """
    unlabeled_names = (
        case.name for case in cohort.cases if not set(OPENING_LABELS) <= set(case.landmarks)
    )
    reason = "A template needs GEJ and Pylorus, from a landmarks file or from organ labels."
    initial_template = _compute_voxel_average(
        cohort.exclude_cases(dict.fromkeys(unlabeled_names, reason)).cases, executor
    )
    cohort, (*_, shapes) = coregister_cohort(
        cohort, build_deformation_prior(initial_template), executor, np.random.default_rng(0)
    )
    mean = initial_template.anatomy.topology.smooth_vertex_values(
        align_procrustes(stack_shapes(shapes), initial_template.mean).mean(axis=0),
        _SMOOTHING_STRENGTH,
    )
    mean -= initial_template.instance().with_vertices(mean).center
    surface = remesh_surface(
        Surface(*igl.loop(np.ascontiguousarray(mean), initial_template.anatomy.faces)), VERTEX_COUNT
    )
    openings = _find_nearest_vertices(
        surface, initial_template.anatomy.get_landmark_positions(mean)
    )
    template = _make_mean_only_model(
        surface, label_anatomy(surface, openings["GEJ"], openings["Pylorus"])
    )
    provenance = {**build_cohort_provenance(cohort), "method": "mean of registered cases"}
    return BuildResult(replace(ensure_rig(template), provenance=provenance), cohort)


def _compute_voxel_average(cases: list[TrainingCase], executor: TaskExecutor) -> ShapeModel:
    """Return the isosurface of mean volume of the cases' occupancy, aligned by their openings."""
    radius_mm = float(np.mean([case.point_cloud.rms_radius_mm for case in cases]))
    anchors = np.mean([_compute_anchor_points(case, radius_mm) for case in cases], axis=0)
    masks = executor.map_tasks(partial(_rasterize_case, anchors, radius_mm), cases, "Averaging")
    occupancy = ndimage.gaussian_filter(np.mean(masks, axis=0), 1.2)
    voxel_count = int(np.mean([case.volume_ml for case in cases]) * 1000 / _GRID_SPACING_MM**3)
    affine = np.diag([_GRID_SPACING_MM] * 3 + [1.0])
    affine[:3, 3] = _GRID_MM[0]
    isosurface = extract_outer_shells(
        extract_isosurface(occupancy, affine, np.sort(occupancy, axis=None)[-voxel_count])
    )[0]
    surface = remesh_surface(isosurface, VERTEX_COUNT)
    openings = _find_nearest_vertices(surface, dict(zip(OPENING_LABELS, anchors, strict=False)))
    return _make_mean_only_model(
        surface, Anatomy(surface.faces, openings, {}, np.zeros(VERTEX_COUNT, int))
    )


def _compute_anchor_points(case: TrainingCase, radius_mm: float) -> FloatArray:
    """Return the (3, 3) GEJ, pylorus and center of `case`, centered and scaled to `radius_mm`."""
    points = np.array(
        [*(case.landmarks[label] for label in OPENING_LABELS), case.point_cloud.center]
    )
    return (points - case.point_cloud.center) * radius_mm / case.point_cloud.rms_radius_mm


def _rasterize_case(anchors: FloatArray, radius_mm: float, case: TrainingCase) -> BoolArray:
    grid = np.stack(np.meshgrid(*[_GRID_MM] * 3, indexing="ij"), axis=-1)
    points = Pose.from_point_pairs(anchors, _compute_anchor_points(case, radius_mm)).apply(
        grid.reshape(-1, 3)
    )
    points = points * case.point_cloud.rms_radius_mm / radius_mm + case.point_cloud.center
    surfels = case.point_cloud.downsample_on_grid(3000)
    distances_mm, surfel_indices = KDTree(surfels.points).query(
        points, eps=1, distance_upper_bound=case.point_cloud.rms_radius_mm
    )
    is_inside = np.isfinite(distances_mm)
    surfel_indices = surfel_indices[is_inside]
    is_inside[is_inside] = (
        dot_rows(
            points[is_inside] - surfels.points[surfel_indices], surfels.normals[surfel_indices]
        )
        < 0
    )
    return is_inside.reshape(grid.shape[:3])


def _find_nearest_vertices(surface: Surface, points: Mapping[str, FloatArray]) -> dict[str, int]:
    return {
        label: int(compute_row_norms(surface.vertices - point).argmin())
        for label, point in points.items()
    }


def _make_mean_only_model(surface: Surface, anatomy: Anatomy) -> ShapeModel:
    return ShapeModel(surface.vertices, np.zeros((len(surface.vertices), 3, 0)), anatomy)
