"""The Export section."""

from pathlib import Path

import slicer
from slicer.i18n import tr as _

from stomach_ssm.core.errors import InputError
from stomach_ssm.export.formats import DEFAULT_THICKNESS_MM, EXPORT_FORMATS, select_export_format
from stomach_ssm.io.filenames import RESULT_FILENAMES

from ..logic.export_controller import ExportController
from .base_section import BaseSection, export_to_directory, set_label_text
from .installer import ensure_packages_installed

_PACKAGE_FEATURES = {"simulation": "simulation", "model": "statismo"}


class ExportSection(BaseSection[ExportController]):
    """Exports the fit as the command's files, as a segment, or as one file of another format."""

    def connect_widgets(self) -> None:
        """Connect the export buttons."""
        self.ui.exportThicknessSpinBox.value = DEFAULT_THICKNESS_MM
        self.connect_signal(self.ui.exportFilesButton, "clicked()", self._export_files)
        self.connect_signal(
            self.ui.exportSegmentButton, "clicked()", self.controller.export_segmentation
        )
        self.connect_signal(self.ui.exportFileEdit, "currentPathChanged(QString)")
        self.connect_signal(self.ui.exportFileButton, "clicked()", self._export_file)

    def refresh_widgets(self) -> None:
        """Enable the buttons while there is an up-to-date fit, and show the format's options."""
        ui, precondition = self.ui, self.controller.get_unmet_precondition()
        for button in (ui.exportFilesButton, ui.exportSegmentButton, ui.exportFileButton):
            button.enabled = not precondition
        filename = ui.exportFileEdit.currentPath.lower()
        kinds = {kind for kind, suffixes in EXPORT_FORMATS.items() if filename.endswith(suffixes)}
        ui.exportPlanCheck.enabled = self.controller.plan is not None
        for widget in (ui.exportDicomLabel, ui.exportDicomEdit, ui.exportRtstructCheck):
            widget.visible = "dicom" in kinds
        ui.exportThicknessLabel.visible = ui.exportThicknessSpinBox.visible = "simulation" in kinds
        set_label_text(ui.exportStatusLabel, precondition or self.controller.status_message)

    def _export_files(self) -> None:
        export_to_directory(
            self.ui.exportDirectoryEdit, RESULT_FILENAMES, self.controller.export_files
        )

    def _export_file(self) -> None:
        if not (path := Path(self.ui.exportFileEdit.currentPath)).is_absolute():
            raise InputError(_("Choose a file under Export first."), code="no_output_file")
        feature = _PACKAGE_FEATURES.get(select_export_format(path)[0])
        if feature and not ensure_packages_installed(feature):
            return
        question, overwrite = _("Replace {path}?").format(path=path), path.exists()
        if overwrite and not slicer.util.confirmOkCancelDisplay(question):
            return
        with slicer.util.WaitCursor():
            self.controller.export_file(
                path,
                is_plan=self.ui.exportPlanCheck.checked,
                dicom_directory=self.ui.exportDicomEdit.currentPath,
                regions=self.ui.exportRegionsCheck.checked,
                rtstruct=self.ui.exportRtstructCheck.checked,
                thickness_mm=self.ui.exportThicknessSpinBox.value,
                overwrite=overwrite,
            )
