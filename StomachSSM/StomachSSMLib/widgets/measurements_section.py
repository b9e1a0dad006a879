"""Step 6: the Measurements section."""

from __future__ import annotations

from slicer.i18n import tr as _

from stomach_ssm.measurement.outlier_score import get_population_name

from ..logic.measurements_controller import MeasurementsController
from ..mrml.measurements import format_measurement_rows
from ..mrml.settings import DisplaySettings
from .base_section import BaseSection, populate_table, set_label_text


class MeasurementsSection(BaseSection[MeasurementsController]):
    """Shows the measurements of the fit and their percentiles."""

    _displayed_fit: object = ()

    def connect_widgets(self) -> None:
        """Bind the check box that shows the curves."""
        self.bind_property(self.ui.curvesCheck, "checked", DisplaySettings, "curves")

    def refresh_widgets(self) -> None:
        """Fill the table for a new fit, and name the reference population."""
        message = self.controller.get_unmet_precondition()
        fit = self.controller.fit
        if fit is not self._displayed_fit:
            self._displayed_fit = fit
            rows = format_measurement_rows(fit)
            populate_table(
                self.ui.measurementsTable, [row[:3] for row in rows], [row[3] for row in rows[1:]]
            )
        if fit and fit.percentiles:
            message = _("Percentiles are among: {population}. They are not a normal range.").format(
                population=get_population_name(fit.model)
            )
        elif fit and not fit.measurements:
            message = _("A failed fit has no measurements.")
        set_label_text(self.ui.measurementsStatusLabel, message)
        self.ui.curvesCheck.enabled = bool(fit and fit.surface_measurements)
