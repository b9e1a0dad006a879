"""The display label, unit and description of each measurement."""

from typing import NamedTuple


class MeasurementDefinition(NamedTuple):
    """The user-facing text of a measurement."""

    label: str
    unit: str
    description: str

    def format_value(self, value: float | str, sign: str = "") -> str:
        """Format `value` with its unit. A `sign` of "+" shows the sign of positive values too."""
        if isinstance(value, str):
            return value
        precision = 1 if self.unit in ("cm", "mm") else 0
        separator = "" if self.unit == "°" else " "
        return f"{value:{sign}.{precision}f}{separator}{self.unit}"

    def format_interval(self, low: float, high: float) -> str:
        """Format both bounds, with the unit once."""
        return (
            f"{self.format_value(low).removesuffix(self.unit).strip()} to {self.format_value(high)}"
        )


_REGION_DESCRIPTION = "The volume between the {} wall and the centre line"
_THIRD_DESCRIPTION = "The volume {} the planes through the curvatures' trisection points"
MEASUREMENT_DEFINITIONS = {
    "volume_ml": MeasurementDefinition(
        "Volume", "ml", "All that the outer wall encloses, the wall included"
    ),
    "seen_volume_ml": MeasurementDefinition(
        "Seen volume", "ml", "The part of a repaired stomach that was segmented"
    ),
    "volume_low_ml": MeasurementDefinition(
        "Volume, low", "ml", "The low end of its whole volume's 90% interval"
    ),
    "volume_high_ml": MeasurementDefinition("Volume, high", "ml", "The high end of that interval"),
    "cardia_ml": MeasurementDefinition("Cardia", "ml", _REGION_DESCRIPTION.format("cardia's")),
    "fundus_ml": MeasurementDefinition("Fundus", "ml", _REGION_DESCRIPTION.format("fundus's")),
    "body_ml": MeasurementDefinition("Body", "ml", _REGION_DESCRIPTION.format("body's")),
    "antrum_ml": MeasurementDefinition("Antrum", "ml", _REGION_DESCRIPTION.format("antrum's")),
    "pylorus_ml": MeasurementDefinition(
        "Pyloric part", "ml", _REGION_DESCRIPTION.format("pyloric part's")
    ),
    "upper_third_ml": MeasurementDefinition(
        "Upper third", "ml", _THIRD_DESCRIPTION.format("above")
    ),
    "middle_third_ml": MeasurementDefinition(
        "Middle third", "ml", _THIRD_DESCRIPTION.format("between")
    ),
    "lower_third_ml": MeasurementDefinition(
        "Lower third", "ml", _THIRD_DESCRIPTION.format("below")
    ),
    "area_cm2": MeasurementDefinition("Wall area", "cm²", "The area of the outer wall"),
    "greater_curvature_cm": MeasurementDefinition(
        "Greater curvature", "cm", "Along the outer edge, from the GEJ over the dome to the pylorus"
    ),
    "lesser_curvature_cm": MeasurementDefinition(
        "Lesser curvature", "cm", "Along the inner edge, from the GEJ to the pylorus"
    ),
    "centre_line_cm": MeasurementDefinition(
        "Centre line", "cm", "Through the middles of the wall's rings, from end to end"
    ),
    "widest_section_cm2": MeasurementDefinition(
        "Widest section", "cm²", "The most volume for each unit of the centre line's length"
    ),
    "incisura_angle_deg": MeasurementDefinition(
        "Incisura angle",
        "°",
        "The lesser curvature's sharpest angle, with arms of 3 cm; 180° is straight",
    ),
    "narrowest_diameter_mm": MeasurementDefinition(
        "Narrowest diameter", "mm", "Of an operated stomach's outer wall, its tapered ends apart"
    ),
    "narrowest_from_gej_mm": MeasurementDefinition(
        "Narrowest, from the GEJ",
        "mm",
        "Along the centre line, from the GEJ if that was given, otherwise from the upper end",
    ),
    "tube_diameter_mm": MeasurementDefinition("Tube diameter", "mm", "A sleeve's median, outside"),
    "tube_ml": MeasurementDefinition("Tube", "ml", "A sleeve down to where it widens"),
    "remnant_antrum_ml": MeasurementDefinition("Kept antrum", "ml", "The rest of a sleeve"),
    "tube_incisura_angle_deg": MeasurementDefinition(
        "Angle at the incisura",
        "°",
        "Between the limbs of a sleeve's centre line; 180° is straight",
    ),
    "shape_type": MeasurementDefinition(
        "Nearest type", "", "Cylindrical, J, reverse L or crescentic, by how the centre line turns"
    ),
}
