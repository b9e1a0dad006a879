"""Exports the fit or the plan. A manual shape is never exported."""

from pathlib import Path
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from stomach_ssm.core.arrays import FloatArray
from stomach_ssm.core.errors import InputError
from stomach_ssm.export.exporter import export_shape
from stomach_ssm.export.formats import select_export_format
from stomach_ssm.export.shapes import load_export_shape
from stomach_ssm.fitting.result import Fit
from stomach_ssm.geometry.surface import Surface
from stomach_ssm.geometry.voxels import make_enclosing_grid, translate_affine, voxelize_surface
from stomach_ssm.io.model_file import load_model_or_default
from stomach_ssm.io.statismo import write_statismo
from stomach_ssm.planning.plan import Plan
from stomach_ssm.reporting.results import write_results

from ..mrml.measurements import append_verdict_suffix
from ..mrml.nodes import set_segment_mask
from ..mrml.parameter_node import CT_ROLE, Node, ParameterStore
from ..mrml.segments import create_segmentation_node
from ..mrml.settings import FitSettings
from ..mrml.transforms import get_index_to_world_matrix, get_node_to_world_matrix
from .base_controller import BaseController
from .fit_controller import FitController
from .planning_controller import PlanningController


class ExportController(BaseController):
    """Exports an up-to-date fit. Each export raises InputError if there is none."""

    def __init__(
        self,
        store: ParameterStore,
        fitting: FitController,
        planning: PlanningController,
    ) -> None:
        super().__init__(store)
        self._fitting, self._planning = fitting, planning
        self._exported_fit: Fit | None = None
        self._status_message = ""

    @property
    def status_message(self) -> str:
        """Where the current fit was last exported to, or ""."""
        return self._status_message if self._exported_fit is self._fitting.result else ""

    @property
    def plan(self) -> Plan | None:
        """The plan that is displayed."""
        return self._planning.result

    def get_unmet_precondition(self) -> str:
        """Return why there is no fit to export, or ""."""
        return self._fitting.get_unmet_result_precondition()

    def export_files(self, output_directory: Path, overwrite: bool = False) -> None:
        """Write the files of `stomach-ssm fit`. Without `overwrite`, existing ones are an error."""
        fit = self._get_current_fit()
        write_results(fit, output_directory, overwrite)
        self._set_status(fit, _("Written to {directory}.").format(directory=output_directory))

    def export_file(
        self,
        path: Path,
        *,
        is_plan: bool = False,
        dicom_directory: str = "",
        regions: bool = False,
        rtstruct: bool = False,
        thickness_mm: float | None = None,
        overwrite: bool = False,
    ) -> None:
        """Write the fit or the plan as `export_result` does; for .h5, the model.

        A label map lies on the CT's grid. DICOM references `dicom_directory`, or else the series
        that the CT was loaded from.
        """
        fit, ct = self._get_current_fit(), self.store.get_node(CT_ROLE)
        kind = select_export_format(path)[0]
        message = _("Written to {path}.").format(path=path)
        if kind == "model":
            model_path = self.store.get_settings(FitSettings).model_path
            write_statismo(load_model_or_default(model_path), path, overwrite)
            self._set_status(fit, message)
            return
        shape = load_export_shape((is_plan and self.plan) or fit, fit.model, regions)
        reference: Any = None
        if kind == "dicom":
            reference = dicom_directory or _find_dicom_file(ct)
            # The DICOM files are where the CT was before any registration. A non-linear transform
            # is the one that Slicer adds to put irregular slices at their true positions.
            if ct and (matrix := get_node_to_world_matrix(ct)) is not None:
                shape = shape.apply_affine(np.linalg.inv(matrix))
        elif ct and ct.GetImageData() and (affine := get_index_to_world_matrix(ct)) is not None:
            reference = ct.GetImageData().GetDimensions(), affine
        findings = export_shape(
            shape,
            path,
            reference=reference,
            regions=regions,
            rtstruct=rtstruct,
            thickness_mm=thickness_mm,
            overwrite=overwrite,
        )
        notes = (finding.message for finding in findings if finding not in shape.findings)
        self._set_status(fit, " ".join([message, *notes]))

    def export_segmentation(self) -> Node:
        """Add a segmentation of the measured surface, on the CT's grid if there is a CT.

        Raises InputError if the fit failed.
        """
        fit, ct = self._get_current_fit(), self.store.get_node(CT_ROLE)
        if fit.verdict == "failed":
            message = _("A failed fit cannot become a segment. Read its findings.")
            raise InputError(message, code="failed_fit")
        surface = fit.measured_surface
        name = _("Repaired stomach") if fit.completion else _("Stomach fit")
        name = append_verdict_suffix(name, fit.verdict)
        node, segment_id = create_segmentation_node(self.store.scene, name, ct, name)
        shape, affine = _compute_output_grid(surface, ct)
        set_segment_mask(node, segment_id, voxelize_surface(surface, shape, affine), affine)
        self._set_status(fit, _("Added the segmentation {name}.").format(name=node.GetName()))
        return node

    def _get_current_fit(self) -> Fit:
        if (message := self.get_unmet_precondition()) or not self._fitting.result:
            raise InputError(message, code="no_current_fit")
        return self._fitting.result

    def _set_status(self, fit: Fit, message: str) -> None:
        self._exported_fit, self._status_message = fit, message
        self.changed.emit()


def _find_dicom_file(ct: Node) -> str | None:
    """Return a file of the series that `ct` was loaded from through Slicer's DICOM database."""
    instance_uids = ((ct and ct.GetAttribute("DICOM.instanceUIDs")) or "").split()
    database = getattr(slicer, "dicomDatabase", None)
    return (instance_uids and database and database.fileForInstance(instance_uids[0])) or None


def _compute_output_grid(surface: Surface, ct: Node) -> tuple[tuple[int, ...], FloatArray]:
    """Return the shape and affine of a box of CT voxels, or of 1 mm voxels, around `surface`."""
    if not ct or (affine := get_index_to_world_matrix(ct)) is None:
        return make_enclosing_grid(surface, np.ones(3))
    indices = surface.apply_affine(np.linalg.inv(affine)).vertices
    low, high = np.floor(indices.min(axis=0)).astype(int), np.ceil(indices.max(axis=0)).astype(int)
    return tuple((high - low + 1).tolist()), translate_affine(affine, low.tolist())
