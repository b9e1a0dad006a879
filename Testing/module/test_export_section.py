"""Exporting one file from the panel."""

import numpy as np
import pytest
import slicer
import vtk
from scene_helpers import store_fit

from stomach_ssm import read_ct, read_scan
from StomachSSMLib.mrml.parameter_node import CT_ROLE
from StomachSSMLib.mrml.transforms import get_index_to_world_matrix
from support.dicom import make_ct_slices, save_series


def test_button_writes_label_map_on_ct_grid_after_confirmation(host, example_fit, tmp_path):
    panel, dialogs = host[0]()[1].panel, host[1]
    ui, path = panel.ui, tmp_path / "a.seg.nrrd"
    ui.exampleButton.click()
    store_fit(panel.logic, example_fit)
    path.write_text("mine")
    ui.exportFileEdit.currentPath, dialogs.confirmation_result = str(path), False
    ui.exportRegionsCheck.checked = True
    ui.exportFileButton.click()
    assert path.read_text() == "mine"
    dialogs.confirmation_result = True
    ui.exportFileButton.click()
    voxels, affine = read_ct(path)
    assert voxels.max() == 5
    assert affine == pytest.approx(get_index_to_world_matrix(panel.logic.store.get_node(CT_ROLE)))
    ui.exportFileEdit.currentPath = str(tmp_path / "a.inp")
    ui.exportFileButton.click()
    assert "NSET=inlet" in (tmp_path / "a.inp").read_text()


def test_dicom_export_undoes_ct_registration(example_logic, example_fit, scene, tmp_path):
    ct = example_logic.store.get_node(CT_ROLE)
    affine = get_index_to_world_matrix(ct)
    save_series(make_ct_slices(slicer.util.arrayFromVolume(ct).T, affine), tmp_path / "ct")
    transform, translation = scene.AddNewNodeByClass("vtkMRMLTransformNode"), vtk.vtkTransform()
    translation.Translate(5, 0, 0)
    transform.SetMatrixTransformToParent(translation.GetMatrix())
    ct.SetAndObserveTransformNodeID(transform.GetID())
    store_fit(example_logic, example_fit)
    example_logic.export.export_file(tmp_path / "a.dcm", dicom_directory=str(tmp_path / "ct"))
    offset = example_fit.refined.center - read_scan(tmp_path / "a.dcm").surface.center
    assert offset == pytest.approx(np.array([5, 0, 0]), abs=1)
