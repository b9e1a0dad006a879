"""Blending the four shape types."""

from __future__ import annotations

import numpy as np
from scipy.interpolate import PchipInterpolator

from ..core.arrays import FloatArray
from ..measurement.type_profiles import PROFILE_KNOTS, TYPE_PROFILES, compute_turning_angles
from .parameters import TYPE_BLEND_PARAMETERS, ParameterValues
from .tube import BODY_SPINE_POSITION, Tube


def compute_type_weights(values: ParameterValues) -> FloatArray:
    """Return the (4,) weights of `SHAPE_TYPES`; the remainder to 1 is the template's weight.

    `shape_type` interpolates from cylindrical through J to reverse L, and the paper's maximum
    `type_weight` gives that type in full. Crescentic is then blended in. The exponents concentrate
    uniform samples near single types, and keep crescentic from dominating the others.
    """
    max_type_weight = TYPE_BLEND_PARAMETERS["type_weight"].paper_range[1]
    weight = (values["type_weight"] / max_type_weight) ** (1 / 3)
    base_weights = (
        np.array([np.interp(values["shape_type"], [0, 0.5, 1], row) for row in np.eye(3)]) ** 3
    )
    crescentic = values["crescentic"] ** 4
    return np.append(weight * (1 - crescentic) * base_weights / base_weights.sum(), crescentic)


class TypeBlender:
    """Deforms the template's rest tube toward a weighted blend of the shape types."""

    def __init__(self, rest_tube: Tube) -> None:
        self._rest_tube = rest_tube
        profile_deltas = PchipInterpolator(
            PROFILE_KNOTS, np.array(list(TYPE_PROFILES.values())), axis=2
        )(rest_tube.spine_positions)
        profile_deltas[:, 0] = np.radians(profile_deltas[:, 0]) - compute_turning_angles(
            rest_tube.centers
        )
        profile_deltas[:, 0] -= profile_deltas[
            :, 0, [round(BODY_SPINE_POSITION * len(rest_tube.spine_positions))]
        ]
        profile_deltas[:, 1:] -= 1
        self._profile_deltas = profile_deltas

    def blend_types(self, weights: FloatArray) -> Tube:
        """Return the tube for the (4,) `weights` of `SHAPE_TYPES`."""
        angles_rad, length, width = np.tensordot(weights, self._profile_deltas, 1)
        bent_tube = self._rest_tube.rotate_sections(
            -angles_rad[:, None] * self._rest_tube.forward_axes
        )
        return bent_tube.scale_sections(1 + length, 1 + width, 1 + width / 2)
