"""The paper's procedural jitter: translations, rotations and scalings of parts of the stomach."""

import numpy as np

from ..core.arrays import FloatArray
from ..model.rig import CURVATURE_JOINT_COUNT, JOINT_NAMES, SPINE_JOINT_COUNT
from .parameters import AXIS_NAMES, ParameterValues
from .tube import Tube

# The duodenum tethers the pylorus, which reduces the main rotation there by this fraction.
_PYLORUS_TETHER_FRACTION = 0.35
_POSTERIOR_ROTATION_RAD = 0.6
_POSTERIOR_STRETCH = 0.15
_IRREGULARITY_AMPLITUDE_MM = 3.5
_IRREGULARITY_PERIOD_JOINTS = 3.5
_CARDIA_LEVER_MM = 5.0


def apply_jitter(tube: Tube, values: ParameterValues, upright_axes: FloatArray) -> Tube:
    """Return `tube` deformed by the jitter `values`, along the rows of (3, 3) `upright_axes`."""

    def blend_part_vectors(quantity: str, unit: str) -> FloatArray:
        """Return (N, 3) vectors: the sum of the parts' vectors, weighted along the spine."""
        vectors = [
            [values[f"{part}_{quantity}_{axis}_{unit}"] for axis in AXIS_NAMES]
            for part in part_weights
        ]
        return np.column_stack(list(part_weights.values())) @ vectors @ upright_axes

    fundus_weights, pylorus_weights = (
        tube.compute_smoothstep(0.38, 0.1),
        tube.compute_smoothstep(0.6, 1.0),
    )
    main_weights = tube.compute_smoothstep(0.95, 0.35)
    part_weights = {
        "main": main_weights,
        "middle": tube.compute_smoothstep(0.05, 0.55) * tube.compute_smoothstep(1.1, 0.55),
        "pylorus": pylorus_weights,
    }

    posterior = values["fundus_posterior"] * fundus_weights
    fundus_scale = 1 + (values["fundus_scale"] - 1) * fundus_weights
    # pylorus_scale applies to the cross-sectional area.
    girth = fundus_scale * np.sqrt(
        1 + (values["pylorus_scale"] - 1) * tube.compute_smoothstep(0.7, 1.05)
    )
    tube = tube.scale_sections(fundus_scale * (1 + _POSTERIOR_STRETCH * posterior), girth, girth)
    tube = tube.rotate_sections(-_POSTERIOR_ROTATION_RAD * posterior[:, None] * upright_axes[0])
    tube = tube.displace_spine(10 * blend_part_vectors("offset", "cm"))
    part_weights["main"] = 1 - _PYLORUS_TETHER_FRACTION * (1 - main_weights)
    return tube.rotate_sections(np.radians(blend_part_vectors("rotation", "deg")))


def compute_joint_offsets_mm(values: ParameterValues) -> FloatArray:
    """Return (23, 3) joint offsets along the tube's tangent, outward and forward axes."""
    offsets_mm = np.zeros((len(JOINT_NAMES), 3))
    phases = (
        np.arange(CURVATURE_JOINT_COUNT) / _IRREGULARITY_PERIOD_JOINTS
        + values["irregularity_offset"]
    )
    offsets_mm[SPINE_JOINT_COUNT:-1, 1] = (
        _IRREGULARITY_AMPLITUDE_MM * values["irregularity"] * np.sin(2 * np.pi * phases)
    )
    offsets_mm[-1, 0] = _CARDIA_LEVER_MM * np.sin(np.radians(values["oesophageal_rotation_deg"]))
    return offsets_mm
