"""Labels and number formats of the generator's parameters."""

from slicer.i18n import tr as _

from stomach_ssm.synthesis.parameters import AXIS_NAMES


def get_parameter_labels() -> dict[str, str]:
    """Return the display label by parameter name."""
    part_labels = {"main": _("Body"), "middle": _("Middle"), "pylorus": _("Pylorus")}
    templates = {
        ("offset", "cm"): _("{part} shift, {axis}"),
        ("rotation", "deg"): _("{part} turn, {axis}"),
    }
    axis_labels = dict(zip(AXIS_NAMES, (_("frontal"), _("vertical"), _("sagittal")), strict=True))
    return {
        "shape_type": _("Cylinder, J, L"),
        "type_weight": _("Type's weight"),
        "crescentic": _("Crescentic"),
        "oesophageal_rotation_deg": _("Oesophagus turn"),
        "fundus_scale": _("Fundus scale"),
        "fundus_posterior": _("Fundus backward"),
        **{
            f"{part}_{kind}_{axis}_{unit}": template.format(
                part=part_labels[part], axis=axis_labels[axis]
            )
            for part in part_labels
            for (kind, unit), template in templates.items()
            for axis in AXIS_NAMES
        },
        "pylorus_scale": _("Pylorus scale"),
        "irregularity": _("Irregularity"),
        "irregularity_offset": _("Its offset"),
        "insufflation": _("Insufflation"),
        "greater_curvature_cm": _("Greater curvature"),
        "lesser_curvature_cm": _("Lesser curvature"),
        "volume_ml": _("Volume"),
    }


def get_number_format(name: str) -> tuple[int, float, str]:
    """Return the decimals, the step and the unit suffix for the parameter `name`."""
    formats = {"ml": (0, 10.0, " ml"), "cm": (1, 0.1, " cm"), "deg": (1, 0.5, "°")}
    return formats.get(name.rpartition("_")[2], (2, 0.05, ""))


def format_dimensions(
    greater_curvature_cm: float, lesser_curvature_cm: float, volume_ml: float
) -> str:
    """Return one sentence with the three dimensions."""
    return _("Curvatures {greater:.1f} and {lesser:.1f} cm, volume {volume:.0f} ml.").format(
        greater=greater_curvature_cm, lesser=lesser_curvature_cm, volume=volume_ml
    )
