"""Step 6: the fit's measurements as a table, and its curves as markups."""

from slicer.i18n import tr as _

from stomach_ssm.core.findings import Verdict
from stomach_ssm.fitting.result import Fit
from stomach_ssm.measurement.definitions import MEASUREMENT_DEFINITIONS
from stomach_ssm.measurement.outlier_score import OUTLIER_SCORE_KEY
from stomach_ssm.reporting.formatting import format_percentile

from .nodes import show_curve, show_table
from .parameter_node import ParameterStore

MEASUREMENTS_ROLE = "Measurements"
CURVE_COLORS = {
    "greater_curvature": (0.1, 0.1, 0.1),
    "lesser_curvature": (1.0, 0.85, 0.0),
    "centre_line": (0.1, 0.6, 0.3),
}


def format_measurement_rows(fit: Fit | None) -> list[list[str]]:
    """Return the table, header first, or [] if there are no measurements.

    The verdict is a row, so that it is saved and copied with the table.
    """
    if not (fit and fit.measurements):
        return []
    rows = [
        [
            definition.label,
            definition.format_value(value),
            format_percentile(fit.percentiles.get(name)),
            definition.description,
        ]
        for name, value in fit.measurements.items()
        if (definition := MEASUREMENT_DEFINITIONS[name])
    ]
    if fit.shape_outlier:
        score, percentile = f"{fit.shape_outlier.score:.2f}", fit.percentiles.get(OUTLIER_SCORE_KEY)
        rows.append([_("Shape outlier score"), score, format_percentile(percentile), ""])
    header = [_("Measurement"), _("Value"), _("Percentile"), _("What it is")]
    return [
        header,
        [_("Verdict"), fit.verdict, "", " ".join(finding.message for finding in fit.findings)],
        *rows,
    ]


def show_measurements(store: ParameterStore, fit: Fit | None, with_curves: bool) -> None:
    """Update the table node and the curve nodes. If `fit` is None, remove them."""
    if fit and (rows := format_measurement_rows(fit)):
        show_table(
            store,
            MEASUREMENTS_ROLE,
            append_verdict_suffix(_("Stomach measurements"), fit.verdict),
            rows,
        )
    else:
        store.remove_nodes(MEASUREMENTS_ROLE)
    if not (fit and with_curves):
        return store.remove_nodes(*CURVE_COLORS)
    store.remove_nodes(*(CURVE_COLORS.keys() - fit.curves.keys()))
    for role, points in fit.curves.items():
        name = append_verdict_suffix(MEASUREMENT_DEFINITIONS[f"{role}_cm"].label, fit.verdict)
        show_curve(store, role, name, points, CURVE_COLORS[role])


def append_verdict_suffix(name: str, verdict: Verdict) -> str:
    """Return `name`, followed by the verdict in parentheses unless that is "good"."""
    return name if verdict == "good" else f"{name} ({verdict})"
