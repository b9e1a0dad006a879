"""Translating the library's parameter names into the command's flags."""

from ..core.errors import InputError

# Any other parameter `name_x` has the flag `--name-x`.
_IRREGULAR_FLAGS = {
    "bougie_fr": "--bougie",
    "gej_mm": "--gej-clearance",
    "length_mm": "--length",
    "line_fractions": "--line",
    "margin_mm": "--margin",
    "pylorus_mm": "--from-pylorus",
    "radius_mm": "--tumour-radius",
    "slack_mm": "--slack",
    "synthetic_source": "--synthetic",
    "thickness_mm": "--thickness",
    "volume_ml": "--volume",
    "wall_mm": "--wall",
    "widening_mm": "--widening",
    "width_mm": "--width",
}


def get_flag(parameter: str) -> str:
    """Return the flag that sets the library's `parameter`."""
    return _IRREGULAR_FLAGS.get(parameter, f"--{parameter.replace('_', '-')}")


def format_error_with_flags(error: InputError) -> str:
    """Return the message of `error`, with flags in place of its parameters."""
    return error.format_message({name: get_flag(name) for name in error.parameters})
