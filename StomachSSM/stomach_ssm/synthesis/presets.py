"""Presets: the parameter ranges from which a data set is sampled."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..io.model_file import bundled_model
from ..io.read_errors import check_format_version, translate_read_errors
from .parameters import (
    AXIS_NAMES,
    DIMENSION_PARAMETERS,
    PARAMETERS,
    ParameterRange,
    ParameterValues,
    check_parameter_values,
)
from .proportions import MAX_MAHALANOBIS_DISTANCE, compute_mahalanobis_distance
from .settings import PRESET_NAMES

FORMAT_VERSION = 1
_FEASIBILITY_GRID_SIZE = 60
_EXAMPLE_PRESET = '{"base": "ct", "ranges": {"volume_ml": [300, 500]}}'


@dataclass(frozen=True)
class Preset:
    """A range for every parameter. Raises InputError if a range is invalid or infeasible.

    `design` holds the parameter values of one shape, for the sliders of the Slicer module.
    """

    ranges: Mapping[str, ParameterRange]
    design: ParameterValues = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, value in self.design.items():
            check_parameter_values(name, value)
        for name, (low, high) in self.ranges.items():
            check_parameter_values(name, low, high)
            if low > high:
                raise InputError(
                    f"The range of {name} is reversed: {low} to {high}. Put the minimum first.",
                    code="reversed_range",
                )
        is_feasible = np.any(self._compute_feasibility_grid(), axis=(0, 1))
        if not is_feasible.all():
            infeasible_volumes_ml = np.linspace(*self.ranges["volume_ml"], _FEASIBILITY_GRID_SIZE)[
                ~is_feasible
            ]
            volume_ml = infeasible_volumes_ml[0] if is_feasible[-1] else infeasible_volumes_ml[-1]
            ranges_text = ", ".join(
                "{} {:g} to {:g}".format(name, *self.ranges[name]) for name in DIMENSION_PARAMETERS
            )
            raise InputError(
                f"These ranges are infeasible: {ranges_text}. No stomach with such curvatures "
                f"has a volume of {volume_ml:.0f} ml. Narrow volume_ml, or widen the other two.",
                code="infeasible_ranges",
            )

    @classmethod
    def from_dict(cls, document: Any) -> Preset:
        """Read a preset file's contents or a data set's metadata. Raises InputError if invalid.

        Omitted ranges are those of the preset named in "base", by default "paper".
        """
        if not isinstance(document, Mapping):
            raise _make_invalid_preset_error()
        format_version = document.get("format_version", FORMAT_VERSION)
        if not isinstance(format_version, int):
            raise _make_invalid_preset_error()
        check_format_version(format_version, FORMAT_VERSION)
        base_name = document.get("base", "paper")
        ranges, design = document.get("ranges"), document.get("design", {})
        if not (
            base_name in PRESET_NAMES
            and isinstance(ranges, Mapping)
            and isinstance(design, Mapping)
        ):
            raise _make_invalid_preset_error()
        return replace(_build_named_preset(base_name).with_ranges(**ranges), design=design)

    @property
    def infeasible_fraction(self) -> float:
        """The infeasible fraction of independent uniform samples of the three dimensions."""
        return float(1 - self._compute_feasibility_grid().mean())

    def with_ranges(self, /, **ranges: Any) -> Preset:
        """Return a preset with `ranges` replaced, each by [minimum, maximum] or by a constant."""
        merged_ranges = dict(self.ranges)
        for name, value in ranges.items():
            bounds = value if isinstance(value, list | tuple) else (value, value)
            if len(bounds) != 2:
                raise InputError(
                    f"The range of {name} is {value!r}. Give [minimum, maximum], or one number.",
                    code="invalid_range",
                )
            merged_ranges[name] = (bounds[0], bounds[1])
        return Preset(merged_ranges)

    def to_dict(self) -> dict[str, Any]:
        """Return the contents of a preset file. The keys belong to format version 1."""
        return {
            "format_version": FORMAT_VERSION,
            "ranges": {name: list(bounds) for name, bounds in self.ranges.items()},
            "design": dict(self.design),
        }

    def to_json(self) -> str:
        """Return the text of a preset file."""
        return json.dumps(self.to_dict(), indent=2)

    def _compute_feasibility_grid(self) -> np.ndarray:
        axes = [
            np.linspace(*self.ranges[name], _FEASIBILITY_GRID_SIZE) for name in DIMENSION_PARAMETERS
        ]
        return (
            compute_mahalanobis_distance(np.stack(np.meshgrid(*axes, indexing="ij"), -1))
            <= MAX_MAHALANOBIS_DISTANCE
        )


def read_preset(name_or_path: str | Path) -> Preset:
    """Return the preset named in `PRESET_NAMES` or stored in a JSON file. Raises InputError."""
    if name_or_path in PRESET_NAMES:
        return _build_named_preset(str(name_or_path))
    path = Path(name_or_path)
    if not path.is_file():
        raise InputError(
            f"There is no such preset. Give {', '.join(PRESET_NAMES)} or a JSON file.",
            code="unknown_preset",
            path=path,
        )
    with translate_read_errors(path, "a JSON preset"):
        return Preset.from_dict(json.loads(path.read_bytes()))


def _make_invalid_preset_error() -> InputError:
    return InputError(
        f"The file is not a preset. Use the form {_EXAMPLE_PRESET}.", code="invalid_preset"
    )


def _build_named_preset(preset_name: str) -> Preset:
    paper = Preset(
        {preset_name: parameter.paper_range for preset_name, parameter in PARAMETERS.items()}
    )
    if preset_name == "paper":
        return paper
    get_quantile = bundled_model().training_statistics.get_quantile
    dimension_ranges = {
        dimension: [float(f"{get_quantile(dimension, percent):.2g}") for percent in (2.5, 97.5)]
        for dimension in DIMENSION_PARAMETERS
    }
    # Uniform rotations within this angle about each of three axes total about the same angle.
    rotation_deg = round(get_quantile("turn_deg", 50))
    return paper.with_ranges(
        **dimension_ranges,
        **{f"main_rotation_{axis}_deg": (-rotation_deg, rotation_deg) for axis in AXIS_NAMES},
    )
