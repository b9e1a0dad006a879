"""Agreement between raters, as a table node that can be saved."""

from pathlib import Path

from slicer.i18n import tr as _

from stomach_ssm.annotation.agreement import compute_agreement
from stomach_ssm.annotation.raters import list_raters
from stomach_ssm.core.errors import InputError

from ..mrml.nodes import show_table
from ..mrml.parameter_node import ParameterStore

AGREEMENT_ROLE = "Agreement"


def update_agreement_table(store: ParameterStore, annotations_directory: Path) -> list[list[str]]:
    """Compute the agreement, store it in the table node, and return its rows, header first.

    Raises InputError if no landmark of any case was annotated by two raters.
    """
    if not (agreement_rows := compute_agreement(list_raters(annotations_directory))):
        raise InputError(
            _("No two raters have placed or confirmed the same landmark on one case yet."),
            code="no_rater_pairs",
        )
    basis_labels = {
        "blind": _("both blind"),
        "assisted": _("after proposals"),
        "both_confirmed": _("both only confirmed"),
    }
    rows = [
        [
            _("Landmark"),
            _("Placed"),
            _("Pairs"),
            _("Median distance, mm"),
            _("Largest distance, mm"),
        ]
    ]
    for row in agreement_rows:
        distance_texts = ["" if mm is None else f"{mm:.1f}" for mm in (row.median_mm, row.max_mm)]
        rows.append([row.landmark, basis_labels[row.basis], str(row.pair_count), *distance_texts])
    show_table(store, AGREEMENT_ROLE, _("Rater agreement"), rows)
    return rows
