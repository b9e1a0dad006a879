"""The labels of a plan's figures, shared by the command, the page and the Slicer module."""

from collections.abc import Mapping
from typing import Any

from ..planning.plan import CARTRIDGE_LENGTH_MM, Plan

_LABELS = {
    "tumour_third": "Tumour's third",
    "tumour_wall": "Tumour's wall",
    "involved_thirds": "Thirds involved",
    "involved_walls": "Walls involved",
    "tumour_to_gej_mm": "Tumour's edge to the GEJ",
    "tumour_to_pylorus_mm": "Tumour's edge to the pylorus",
    "proximal_margin_mm": "Proximal margin",
    "distal_margin_mm": "Distal margin",
    "is_margin_met": "Margin met at the resection line",
    "remnant_ml": "Remnant",
    "remnant_share": "Remnant's share",
    "tube_ml": "Tube",
    "antrum_ml": "Antrum",
    "pouch_ml": "Pouch",
    "pouch_length_mm": "Pouch's length below the GEJ",
    "pouch_width_mm": "Pouch's outer width",
    "excluded_ml": "Excluded stomach",
    "resected_ml": "Resected",
    "resected_share": "Resected share",
    "tube_diameter_mm": "Tube's outer diameter",
    "narrowest_width_mm": "Narrowest outer diameter",
    "narrowest_from_gej_mm": "Its distance from the GEJ",
    "staple_line_mm": "Staple line",
    "cartridge_count": f"Cartridges of {CARTRIDGE_LENGTH_MM:g} mm",
    "kept_wall_cm2": "Kept wall",
    "remnant_wall_cm2": "Remnant's wall",
    "bougie_fr": "Bougie",
    "pylorus_mm": "From the pylorus",
    "gej_mm": "Clear of the GEJ's rim",
    "wall_mm": "Wall thickness",
    "slack_mm": "Slack",
    "widening_mm": "Widening: upper, middle, lower",
    "length_mm": "Length",
    "width_mm": "Width",
    "volume_ml": "Target volume",
    "margin_mm": "Margin",
}
_UNITS = {"ml": " ml", "mm": " mm", "cm2": " cm²", "fr": " Fr"}
_TITLES = {
    "roux-en-y": "Roux-en-Y gastric bypass",
    "one-anastomosis": "One-anastomosis gastric bypass",
}


def format_plan_title(plan: Plan) -> str:
    """Return the operation's name."""
    if plan.operation == "bypass":
        return _TITLES[plan.settings.to_dict()["type"]]
    return f"{plan.measurements.get('extent', plan.operation).capitalize()} gastrectomy"


def format_plan_rows(
    values: Mapping[str, Any], number_format: str = ".0f"
) -> list[tuple[str, str]]:
    """Return a label and a text for each of a plan's measurements or stored settings."""
    return [
        (_LABELS[name], _format_value(name, value, number_format))
        for name, value in values.items()
        if name in _LABELS and value is not None
    ]


def format_plan_lines(plan: Plan) -> list[str]:
    """Return the operation's name, and one line for each measurement."""
    rows = format_plan_rows(plan.measurements)
    return [format_plan_title(plan), *(f"  {label}: {text}" for label, text in rows)]


def _format_value(name: str, value: Any, number_format: str) -> str:
    if isinstance(value, list):
        return ", ".join(_format_value(name, item, number_format) for item in value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        return value
    if name.endswith("_share"):
        return f"{value:.0%}"
    return format(value, number_format) + _UNITS.get(name.rpartition("_")[2], "")
