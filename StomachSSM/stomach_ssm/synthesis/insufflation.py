"""Insufflation: displacement along the vertex normals, limited to avoid self-intersection."""

import numpy as np

from ..core.arrays import FloatArray
from ..geometry.clearance import compute_inverse_ball_radii
from ..geometry.surface import Surface
from ..geometry.topology import MeshTopology

MAX_INSUFFLATION_MM = 12.0
# The fraction of its clearance by which a vertex may move.
_CLEARANCE_FRACTION = 0.6
# The leading vertices sample the surface uniformly; clearance is measured to them only.
_OBSTACLE_VERTEX_COUNT = 400
_SMOOTHING_STRENGTH = 20.0


def compute_insufflation_mm(
    surface: Surface, topology: MeshTopology, fraction: float
) -> FloatArray:
    """Return (V, 3) vertex displacements for `fraction` (0 to 1) of `MAX_INSUFFLATION_MM`."""
    target_mm = fraction * MAX_INSUFFLATION_MM
    # Opposing surfaces cannot intersect if each moves less than its empty tangent ball's radius.
    inverse_radii = compute_inverse_ball_radii(
        surface.vertices, surface.normals, surface.vertices[:_OBSTACLE_VERTEX_COUNT]
    )
    displacements_mm = target_mm / np.hypot(1, target_mm * inverse_radii / _CLEARANCE_FRACTION)
    return topology.smooth_vertex_values(
        displacements_mm[:, None] * surface.normals, _SMOOTHING_STRENGTH
    )
