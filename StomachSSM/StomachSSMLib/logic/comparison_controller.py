"""Compares the fit with an earlier one, two exported fits, or two groups of a batch."""

from pathlib import Path

from slicer.i18n import tr as _

from stomach_ssm.core.errors import InputError
from stomach_ssm.fitting.result import Fit
from stomach_ssm.fitting.subject import Subject
from stomach_ssm.measurement.definitions import MEASUREMENT_DEFINITIONS
from stomach_ssm.reporting.comparison import make_displacement_scale
from stomach_ssm.statistics.cohort_loader import compare_directories, is_batch_directory
from stomach_ssm.statistics.paired_comparison import Comparison, compare_fits

from ..mrml.measurements import append_verdict_suffix
from ..mrml.nodes import show_surface, show_table
from ..mrml.parameter_node import ParameterStore
from ..mrml.settings import ComparisonSettings
from ..mrml.shape_display import (
    COMPARISON_FIRST_ROLE,
    COMPARISON_SECOND_ROLE,
    apply_color_scale,
    set_node_visibility,
)
from .base_controller import BaseController
from .exploration_controller import ExplorationController
from .fit_controller import FitController

CHANGES_ROLE = "Changes"


class ComparisonController(BaseController):
    """Runs a comparison and shows its `result` in the scene."""

    def __init__(
        self, store: ParameterStore, fitting: FitController, exploration: ExplorationController
    ) -> None:
        super().__init__(store)
        self.result: Comparison | None = None
        self._fitting = fitting
        self._exploration = exploration
        self._compared_fit: Fit | None = None

    @property
    def is_displayed(self) -> bool:
        """Whether a comparison is in the scene. That of a loaded scene has no `result`."""
        return bool(self.store.get_node(COMPARISON_FIRST_ROLE))

    @property
    def has_group_inputs(self) -> bool:
        """Whether the settings name groups, whose tests need the statistics packages."""
        settings = self.store.get_settings(ComparisonSettings)
        return bool(settings.first_directory) and is_batch_directory(Path(settings.first_directory))

    def run_comparison(self) -> None:
        """Compare what `ComparisonSettings` names. Raises InputError if a side is unavailable."""
        settings = self.store.get_settings(ComparisonSettings)
        anatomy, fit = self._exploration.model.anatomy, None
        if not settings.first_directory:
            message = _("Choose the directory of an exported fit or of a batch.")
            raise InputError(message, code="no_comparison_directory")
        first_directory = Path(settings.first_directory)
        if settings.second_directory or settings.group_column:
            second_directory = (
                Path(settings.second_directory) if settings.second_directory else None
            )
            result = compare_directories(
                first_directory, second_directory, anatomy, settings.group_column or None
            )
        elif (fit := self._fitting.result) and not self._fitting.is_out_of_date:
            result = compare_fits(Subject.from_directory(first_directory, anatomy), Subject.of(fit))
        else:
            message = _("Fit the later scan first, or choose its directory too.")
            raise InputError(message, code="no_current_fit")
        self.result, self._compared_fit = result, fit
        self._show_result(result)
        self.changed.emit()

    def clear_comparison(self) -> None:
        """Drop the result and remove its nodes."""
        self.result = self._compared_fit = None
        self.store.remove_nodes(COMPARISON_FIRST_ROLE, COMPARISON_SECOND_ROLE, CHANGES_ROLE)

    def reset_state(self) -> None:
        """Clear the comparison."""
        self.clear_comparison()

    def update_scene(self) -> None:
        """Clear a comparison whose fit has been replaced or is out of date."""
        if self._compared_fit and self._compared_fit is not self._fitting.displayable_result:
            self.clear_comparison()

    def format_table_rows(self) -> list[list[str]]:
        """Return the table of changes, header first. It is empty without a result."""
        if not (result := self.result):
            return []
        rows = [[_("Measurement"), *result.names, _("Change"), _("Corrected p")]]
        for row in result.rows:
            definition = MEASUREMENT_DEFINITIONS[row["measurement"]]
            rows.append(
                [
                    definition.label,
                    definition.format_value(row["first"]),
                    definition.format_value(row["second"]),
                    "" if row["change"] is None else definition.format_value(row["change"], "+"),
                    f"{row.get('p_corrected', 1):.3f}",
                ]
            )
        # Only groups have p-values.
        return rows if result.group_sizes else [row[:-1] for row in rows]

    def _show_result(self, result: Comparison) -> None:
        # A test of groups has no verdict, and gets no suffix.
        store, verdict = self.store, result.verdict or "good"
        first_name, second_name = (
            append_verdict_suffix(_("Stomach: {name}").format(name=name), verdict)
            for name in result.names
        )
        first_node = show_surface(
            store, COMPARISON_FIRST_ROLE, first_name, result.surfaces[0], result.vertex_arrays
        )
        scale = make_displacement_scale(result)
        apply_color_scale(store, first_node, "displacement", scale, _("mm outward"))
        set_node_visibility(first_node, in_3d_views=True, in_slice_views=False)
        second_node = show_surface(
            store, COMPARISON_SECOND_ROLE, second_name, result.surfaces[1], {}
        )
        set_node_visibility(second_node, in_3d_views=False, in_slice_views=False)
        table_name = append_verdict_suffix(_("Stomach changes"), verdict)
        show_table(store, CHANGES_ROLE, table_name, self.format_table_rows())
