"""Derivatives of model vertices by the pose and shape parameters.

The 6 + K columns are a translation in mm, a rotation vector in radians, and β in SD. The pose
increment is applied in the model's frame, and the derivatives are taken where it is zero.
"""

import numpy as np

from ..core.arrays import FloatArray, cross_rows

TRANSLATION_COLUMNS, ROTATION_COLUMNS, SHAPE_COLUMNS = slice(0, 3), slice(3, 6), slice(6, None)
POSE_PARAMETER_COUNT = 6

# Row i is the flattened derivative of cross(ω, p) by ω, for the unit vector p along axis i.
_ROTATION_GENERATORS = (
    np.cross(np.eye(3)[None], np.eye(3)[:, None]).transpose(0, 2, 1).reshape(3, 9)
)


def compute_jacobian(points: FloatArray, basis: FloatArray) -> FloatArray:
    """Return the (N, 3, 6 + K) Jacobian of (N, 3) `points` whose modes are (N, 3, K) `basis`.

    Only the rotation columns depend on `points`, so an iterative solver can keep the array and
    update them with `compute_rotation_jacobian`. float32 inputs give a float32 result.
    """
    shape = (len(points), 3, POSE_PARAMETER_COUNT + basis.shape[2])
    jacobian = np.empty(shape, np.result_type(points, basis))
    jacobian[:, :, TRANSLATION_COLUMNS] = np.eye(3)
    jacobian[:, :, ROTATION_COLUMNS] = compute_rotation_jacobian(points)
    jacobian[:, :, SHAPE_COLUMNS] = basis
    return jacobian


def compute_rotation_jacobian(points: FloatArray) -> FloatArray:
    """Return the (N, 3, 3) derivatives of (N, 3) `points` by the rotation vector, in float64."""
    return (points @ _ROTATION_GENERATORS).reshape(-1, 3, 3)


def compute_projected_jacobian(
    points: FloatArray, basis: FloatArray, directions: FloatArray
) -> FloatArray:
    """Return the Jacobian's (N, 6 + K) float32 components along (N, 3) `directions`.

    It equals `directions[n] @ compute_jacobian(points, basis)[n]`, without a copy of `basis`.
    """
    # By the scalar triple product, dot(d, cross(ω, p)) = dot(ω, cross(p, d)).
    rotation_columns = cross_rows(points, directions)
    shape_columns = np.einsum("ni,nik->nk", directions, basis)
    return np.hstack([directions, rotation_columns, shape_columns], dtype=np.float32)
