"""The panel of the StomachSSM module."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import slicer

from ..logic.module_logic import StomachSSMLogic
from ..mrml.nodes import center_3d_views
from ..mrml.parameter_node import CT_ROLE
from .analysis_section import AnalysisSection
from .annotation_section import AnnotationSection
from .base_panel import BasePanel
from .base_section import BaseSection
from .comparison_section import ComparisonSection
from .dicom_import_section import DicomImportSection
from .exploration_section import ExplorationSection
from .export_section import ExportSection
from .fit_section import FitSection
from .heatmap_section import HeatmapSection
from .input_section import InputSection
from .landmarks_section import LandmarksSection
from .measurements_section import MeasurementsSection
from .planning_section import PlanningSection
from .proposal_section import ProposalSection
from .review_section import ReviewSection
from .segmentation_section import SegmentationSection

# The files in Resources/UI/Sections, from the top of the panel to the bottom.
_SECTION_FORMS = (
    "Input",
    "DicomImport",
    "Landmarks",
    "Fit",
    "Exploration",
    "Heatmap",
    "Measurements",
    "Planning",
    "Comparison",
    "Export",
    "Annotation",
    "Review",
    "Analysis",
)


class StomachSSMPanel(BasePanel[StomachSSMLogic]):
    """The module's sections over a logic for the application's scene."""

    def __init__(self, ui_path: str, layout: Any) -> None:
        widget = slicer.util.loadUI(ui_path)
        container = slicer.util.childWidgetVariables(widget).sectionContainer
        for name in _SECTION_FORMS:
            form_path = Path(ui_path).parent / "Sections" / f"{name}.ui"
            container.layout().addWidget(slicer.util.loadUI(str(form_path)))
        super().__init__(widget, layout, StomachSSMLogic(slicer.mrmlScene))

    def create_sections(self) -> Sequence[BaseSection[Any]]:
        """Construct each section with its controller."""
        logic = self.logic
        self.landmarks_section = LandmarksSection(self, logic.landmarks)
        self.fit_section = FitSection(self, logic.fitting)
        self.exploration_section = ExplorationSection(self, logic.exploration)
        self.planning_section = PlanningSection(self, logic.planning)
        return [
            InputSection(self, logic.inputs),
            DicomImportSection(self, logic.dicom_import),
            SegmentationSection(self, logic.segmentation),
            self.landmarks_section,
            ProposalSection(self, logic.fitting),
            self.fit_section,
            self.exploration_section,
            HeatmapSection(self, logic.display),
            MeasurementsSection(self, logic.measurements),
            self.planning_section,
            ComparisonSection(self, logic.comparison),
            ExportSection(self, logic.export),
            AnnotationSection(self, logic.annotation),
            ReviewSection(self, logic.review),
            AnalysisSection(self, logic.analysis),
        ]

    def get_parameter_controls(self) -> Mapping[str, Any]:
        """Return the label widget for each library parameter that the panel sets."""
        ui = self.ui
        return {
            "components": ui.modesSpinLabel,
            "model": ui.modelFileLabel,
            "solver": ui.solverComboBoxLabel,
            "python": ui.solverPythonLabel,
            "refine": ui.refineCheck,
            "operated": ui.operatedCheck,
            "label": ui.labelSpinLabel,
            "segment": ui.segmentComboBoxLabel,
            "landmarks": ui.landmarksSelectorLabel,
            "rater": ui.raterNameLabel,
            "formula": ui.analysisFormulaLabel,
            "reference": ui.exportDicomLabel,
            "regions": ui.exportRegionsCheck,
            "thickness_mm": ui.exportThicknessLabel,
            "by": ui.compareByLabel,
            **self.planning_section.slider_labels,
        }

    def enter(self) -> None:
        """Start the worker, so that the first fit need not wait for its imports, and refresh."""
        self.logic.runner.start_worker()
        self.fit_section.load_model_preference()
        super().enter()

    def exit(self) -> None:
        """Leave place mode, so that clicks in other modules add no points, and refresh."""
        self.logic.landmarks.stop_placement()
        self.logic.segmentation.set_correction_kind(None)
        super().exit()

    def update_slicer_views(self) -> None:
        """Center the slice views and the 3D views, if that was requested."""
        focus_point = self.logic.display.pop_focus_point()
        if focus_point is None or not slicer.app.layoutManager():
            return
        ct = self.logic.store.get_node(CT_ROLE)
        # A case without a CT must not be shown over another patient's CT.
        if ct or self.logic.annotation.annotator or self.logic.review.cases:
            slicer.util.setSliceViewerLayers(background=ct, fit=True)
        slicer.modules.markups.logic().JumpSlicesToLocation(*focus_point, True)
        center_3d_views(slicer.mrmlScene, focus_point)
