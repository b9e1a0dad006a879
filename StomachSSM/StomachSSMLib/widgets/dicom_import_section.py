"""The section that loads a DICOM SEG or RTSTRUCT."""

from pathlib import Path

import slicer

from ..logic.dicom_import_controller import DicomImportController
from .base_section import BaseSection


class DicomImportSection(BaseSection[DicomImportController]):
    """A path and a button."""

    def connect_widgets(self) -> None:
        """Connect the path and the button."""
        self.connect_signal(self.ui.dicomImportEdit, "currentPathChanged(QString)")
        self.connect_signal(self.ui.dicomImportButton, "clicked()", self._load_segmentation)

    def refresh_widgets(self) -> None:
        """Enable the button once there is a path."""
        has_path = Path(self.ui.dicomImportEdit.currentPath).is_absolute()
        self.ui.dicomImportButton.enabled = has_path and self.controller.is_enabled

    def _load_segmentation(self) -> None:
        if (path := Path(self.ui.dicomImportEdit.currentPath)).is_absolute():
            with slicer.util.WaitCursor():
                self.controller.load_segmentation(path)
