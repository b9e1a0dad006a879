"""The four shape types, each defined by its bend, length and width along the centerline."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import FloatArray, cross_rows, normalize_rows


class _TypeProfile(NamedTuple):
    """Values at `PROFILE_KNOTS`. `length` and `width` are multiples of the template's."""

    turn_deg: tuple[float, ...]
    length: tuple[float, ...]
    width: tuple[float, ...]


PROFILE_KNOTS = (0.0, 0.2, 0.4, 0.52, 0.64, 0.76, 0.88, 1.0)
TYPE_PROFILES = {
    "cylindrical": _TypeProfile(
        (-4, -4, 6, 14, 24, 36, 50, 58),
        (0.95, 0.9, 0.9, 0.9, 0.9, 0.9, 0.85, 0.8),
        (1.0, 0.95, 1.0, 1.08, 1.14, 1.2, 1.2, 1.15),
    ),
    "J": _TypeProfile(
        (-6, -6, 0, 28, 85, 138, 162, 165),
        (1.1, 1.15, 1.2, 1.25, 1.25, 1.05, 0.85, 0.8),
        (1.25, 1.2, 1.15, 1.2, 1.2, 1.12, 1.05, 1.0),
    ),
    "reverse L": _TypeProfile(
        (-5, -5, 0, 16, 62, 86, 90, 90),
        (1.05, 1.0, 0.95, 0.95, 1.0, 1.1, 1.15, 1.05),
        (1.15, 1.08, 1.03, 1.08, 1.12, 1.08, 1.05, 1.0),
    ),
    "crescentic": _TypeProfile(
        (-32, -16, 12, 32, 52, 72, 90, 102),
        (1.0, 1.05, 1.05, 1.0, 1.0, 1.0, 1.0, 1.0),
        (0.88, 0.92, 1.15, 1.28, 1.3, 1.18, 1.0, 0.88),
    ),
}
SHAPE_TYPES = tuple(TYPE_PROFILES)
# Both ends of the centerline are extrapolated linearly, so they are not compared.
_COMPARED_POSITIONS = np.linspace(0.15, 0.9, 20)


def classify_shape_type(centerline: FloatArray) -> str:
    """Return the type whose turning angles best match an evenly spaced (N, 3) `centerline`."""
    positions = np.linspace(0, 1, len(centerline))
    measured_angles = np.interp(_COMPARED_POSITIONS, positions, compute_turning_angles(centerline))
    residual_sds = []
    for profile in TYPE_PROFILES.values():
        angles = np.interp(positions, PROFILE_KNOTS, np.radians(profile.turn_deg))
        lengths = np.interp(positions, PROFILE_KNOTS, profile.length)
        expected_angles = np.interp(_COMPARED_POSITIONS, np.cumsum(lengths) / lengths.sum(), angles)
        residual_sds.append(np.std(measured_angles - expected_angles))
    return SHAPE_TYPES[int(np.argmin(residual_sds))]


def compute_turning_angles(polyline: FloatArray) -> FloatArray:
    """Return the (N,) cumulative turning angles in radians, in the mean plane of the bend."""
    tangents = normalize_rows(np.gradient(polyline, axis=0))
    binormals = cross_rows(tangents, np.gradient(tangents, axis=0))
    return np.cumsum(binormals @ normalize_rows(binormals.sum(axis=0, keepdims=True))[0])
