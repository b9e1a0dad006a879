"""The generator's parameters. NumPy is not imported, so that `--help` can list them.

The axes are those of an upright stomach: frontal toward the greater curvature, vertical toward
superior, and sagittal toward anterior.
"""

from collections.abc import Mapping
from typing import NamedTuple

from ..core.errors import InputError

type ParameterValues = Mapping[str, float]
type ParameterRange = tuple[float, float]

AXIS_NAMES = ("frontal", "vertical", "sagittal")


class ParameterSpec(NamedTuple):
    """A parameter's ranges. `neutral_value` leaves the template unchanged; a dimension has none."""

    paper_range: ParameterRange
    limits: ParameterRange
    neutral_value: float | None = 0.0


def _make_axis_parameters(
    name: str, unit: str, half_ranges: tuple[float, ...], limit: float
) -> dict[str, ParameterSpec]:
    return {
        f"{name}_{axis}_{unit}": ParameterSpec((-half_range, half_range), (-limit, limit))
        for axis, half_range in zip(AXIS_NAMES, half_ranges, strict=True)
    }


TYPE_BLEND_PARAMETERS = {
    "shape_type": ParameterSpec((0, 1), (0, 1), 0.5),
    "type_weight": ParameterSpec((0, 0.5), (0, 0.5)),
    "crescentic": ParameterSpec((0, 1), (0, 1)),
}
JITTER_PARAMETERS = {
    "oesophageal_rotation_deg": ParameterSpec((-50, 50), (-70, 70)),
    "fundus_scale": ParameterSpec((0.75, 1.25), (0.5, 1.5), 1.0),
    "fundus_posterior": ParameterSpec((0, 1), (0, 1)),
    **_make_axis_parameters("main_offset", "cm", (0.5, 1.5, 0.5), 3),
    **_make_axis_parameters("main_rotation", "deg", (50, 50, 50), 70),
    "main_rotation_sagittal_deg": ParameterSpec((-50, 20), (-70, 70)),
    **_make_axis_parameters("middle_offset", "cm", (1.5, 1.5, 3), 4),
    **_make_axis_parameters("middle_rotation", "deg", (1.5, 1.5, 3), 30),
    **_make_axis_parameters("pylorus_offset", "cm", (1.5, 1.5, 3), 4),
    **_make_axis_parameters("pylorus_rotation", "deg", (1.5, 1.5, 3), 30),
    "pylorus_scale": ParameterSpec((1, 2), (0.5, 2.5), 1.0),
    "irregularity": ParameterSpec((0, 1), (0, 1)),
    "irregularity_offset": ParameterSpec((0, 1), (0, 1)),
}
INSUFFLATION_PARAMETERS = {"insufflation": ParameterSpec((0, 1), (0, 1))}
DIMENSION_PARAMETERS = {
    "greater_curvature_cm": ParameterSpec((25, 40), (10, 90), None),
    "lesser_curvature_cm": ParameterSpec((8, 20), (3, 40), None),
    "volume_ml": ParameterSpec((250, 700), (20, 4000), None),
}
PARAMETERS = {
    **TYPE_BLEND_PARAMETERS,
    **JITTER_PARAMETERS,
    **INSUFFLATION_PARAMETERS,
    **DIMENSION_PARAMETERS,
}
NEUTRAL_VALUES = {
    name: spec.neutral_value for name, spec in PARAMETERS.items() if spec.neutral_value is not None
}


def check_parameter_values(name: str, *values: object) -> None:
    """Raise InputError unless `name` is a parameter and all `values` are within its limits."""
    if name not in PARAMETERS:
        raise InputError(
            f"The generator has no parameter {name!r}. Use any of {', '.join(PARAMETERS)}.",
            code="unknown_parameter",
        )
    low, high = PARAMETERS[name].limits
    for value in values:
        if (
            isinstance(value, bool)
            or not isinstance(value, int | float)
            or not low <= value <= high
        ):
            raise InputError(
                f"The parameter {name} cannot be {value!r}. Give a number from {low} to {high}.",
                code="invalid_parameter_value",
            )
