"""A template's joints and their bounded biharmonic weights (Jacobson et al. 2011)."""

from dataclasses import replace

import igl
import numpy as np
from scipy.spatial import KDTree

from ..core.arrays import FloatArray
from ..geometry.polylines import resample_polyline
from ..geometry.surface import Surface
from ..geometry.volume_mesh import tetrahedralize_surface
from ..measurement.centerline import Centerline
from ..model.anatomy import Anatomy
from ..model.rig import CURVATURE_JOINT_COUNT, SPINE_JOINT_COUNT, Rig
from ..model.shape_model import ShapeModel

# The position of a side joint from spine (0) to surface (1). Higher values indent the surface.
_SIDE_JOINT_FRACTION = 0.5


def ensure_rig(template: ShapeModel) -> ShapeModel:
    """Return `template` with a rig, which is computed if it has none."""
    if template.rig:
        return template
    surface = template.instance()
    spine = Centerline.from_surface(surface, template.anatomy).points
    joints = _compute_rest_joints(spine, surface, template.anatomy)
    points, tetrahedra = tetrahedralize_surface(surface, joints)
    handle_indices = len(surface.vertices) + np.arange(len(joints))
    weights = igl.bbw(points, tetrahedra, handle_indices, np.eye(len(joints)), max_iter=12)
    weights = weights[: len(surface.vertices)].clip(0, 1)
    weights /= weights.sum(axis=1, keepdims=True)
    return replace(template, rig=Rig(spine, joints, weights.astype(np.float32)))


def _compute_rest_joints(spine: FloatArray, surface: Surface, anatomy: Anatomy) -> FloatArray:
    greater_curvature = anatomy.curves["greater_curvature"].on(surface.vertices)
    # From distal of the fundus to the antrum.
    surface_points = resample_polyline(
        greater_curvature[
            round(0.27 * len(greater_curvature)) : round(0.8 * len(greater_curvature))
        ],
        CURVATURE_JOINT_COUNT,
    )
    surface_points = np.vstack([surface_points, surface.vertices[anatomy.landmark_vertices["GEJ"]]])
    spine_points = spine[KDTree(spine).query(surface_points)[1]]
    side_joints = spine_points + _SIDE_JOINT_FRACTION * (surface_points - spine_points)
    return np.vstack([resample_polyline(spine[5:-4], SPINE_JOINT_COUNT), side_joints])
