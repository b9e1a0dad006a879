"""Exported surfaces, label maps and simulation meshes, each read by another reader."""

import base64
import math
import re
import zlib
from xml.etree import ElementTree

import numpy as np
import pytest
import SimpleITK
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersVerdict import vtkCellSizeFilter
from vtkmodules.vtkIOGeometry import vtkGLTFReader, vtkOBJReader, vtkSTLReader
from vtkmodules.vtkIOPLY import vtkPLYReader
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

from stomach_ssm import SleevePlanner, Subject, Surface, read_scan, write_results, write_sleeve
from stomach_ssm.export.exporter import export_result
from stomach_ssm.export.shapes import REGION_SEGMENTS
from stomach_ssm.export.wall_mesh import build_wall_mesh
from stomach_ssm.geometry.polydata import convert_polydata_to_surface
from stomach_ssm.geometry.self_intersections import find_intersecting_faces
from stomach_ssm.geometry.voxels import make_enclosing_grid
from stomach_ssm.io.coordinates import RAS_TO_LPS, convert_to_lps
from stomach_ssm.model.anatomy import REGION_NAMES
from support.assertions import assert_input_error, assert_surfaces_close
from support.commands import run_command
from support.files import write_nifti


@pytest.fixture(scope="module")
def fit_directory(example_fit, tmp_path_factory):
    write_results(example_fit, directory := tmp_path_factory.mktemp("fit"))
    return directory


def export_file(result, path, *options):
    assert run_command("export", result, "-o", path, *options) == 0
    return path


def read_with_vtk(reader, path):
    reader.SetFileName(str(path))
    reader.Update()
    return reader.GetOutput()


@pytest.mark.parametrize(
    ("suffix", "reader_class"),
    [(".stl", vtkSTLReader), (".obj", vtkOBJReader), (".ply", vtkPLYReader)],
)
def test_surface_is_in_lps(suffix, reader_class, fit_directory, example_fit, tmp_path):
    mesh = read_with_vtk(reader_class(), export_file(fit_directory, tmp_path / f"a{suffix}"))
    actual = convert_polydata_to_surface(mesh).apply_affine(RAS_TO_LPS)
    assert_surfaces_close(actual, example_fit.refined)
    if suffix == ".ply":
        colors = np.array([segment.color for segment in REGION_SEGMENTS])
        actual_colors = vtk_to_numpy(mesh.GetPointData().GetScalars())[:, :3]
        assert (actual_colors == colors[example_fit.model.anatomy.regions]).all()


def test_glb_is_upright_in_meters(fit_directory, example_fit, tmp_path):
    blocks = read_with_vtk(vtkGLTFReader(), export_file(fit_directory, tmp_path / "a.glb"))
    while blocks.IsA("vtkMultiBlockDataSet"):
        blocks = blocks.GetBlock(0)
    actual = convert_polydata_to_surface(blocks)
    # Left, superior, anterior.
    expected = example_fit.refined.vertices[:, [0, 2, 1]] * [-1, 1, 1]
    assert 1000 * actual.vertices == pytest.approx(expected, abs=1e-3)
    assert 1e9 * actual.volume_ml == pytest.approx(example_fit.refined.volume_ml, rel=1e-4)
    assert blocks.GetPointData().HasArray("COLOR_0")


def test_vtk_files_are_readable_without_vtk(fit_directory, example_fit, tmp_path):
    expected = convert_to_lps(example_fit.refined.vertices).ravel()
    text = export_file(fit_directory, tmp_path / "a.vtk").read_text()
    tokens = text.partition("POINTS")[2].split()[2 : 2 + len(expected)]
    assert np.array(tokens, float) == pytest.approx(expected, abs=1e-2)
    root = ElementTree.parse(export_file(fit_directory, tmp_path / "a.vtp")).getroot()
    offset = int(root.find(".//PointData/*[@Name='region']").get("offset"))
    # The header of one compressed block has 16 bytes, which are 24 characters.
    encoded = root.find("AppendedData").text.strip()[1 + offset :]
    byte_count = int.from_bytes(base64.b64decode(encoded[:24])[12:], "little")
    block = base64.b64decode(encoded[24 : 24 + 4 * math.ceil(byte_count / 3)])
    assert (np.frombuffer(zlib.decompress(block), "<i4") == example_fit.model.anatomy.regions).all()


@pytest.mark.parametrize("name", ["a.nii.gz", "a.seg.nrrd"])
def test_regions_on_reference_grid(name, fit_directory, example_fit, tmp_path):
    shape, affine = make_enclosing_grid(example_fit.refined, np.ones(3))
    reference_path = write_nifti(tmp_path / "ct.nii", np.zeros(shape, np.uint8), affine)
    path = export_file(fit_directory, tmp_path / name, "--reference", reference_path, "--regions")
    image, reference = map(SimpleITK.ReadImage, (path, reference_path))
    assert image.IsSameImageGeometryAs(reference, 1e-4)
    volumes_ml = np.bincount(SimpleITK.GetArrayViewFromImage(image).ravel())[1:] / 1000
    expected_ml = [example_fit.measurements[f"{region}_ml"] for region in REGION_NAMES]
    assert volumes_ml == pytest.approx(expected_ml, abs=1.5)
    assert volumes_ml.sum() == pytest.approx(example_fit.refined.volume_ml, rel=0.003)
    assert read_scan(path, segment="Antrum").surface.volume_ml == pytest.approx(
        expected_ml[3], 0.05
    )


def test_plan_gives_its_remnant_or_both_parts(example_fit, tmp_path):
    plan = SleevePlanner(Subject.of(example_fit)).plan()
    write_sleeve(plan, tmp_path / "plan")
    path = export_file(tmp_path / "plan", tmp_path / "a.stl")
    mesh = convert_polydata_to_surface(read_with_vtk(vtkSTLReader(), path))
    assert mesh.volume_ml == pytest.approx(plan.remnant.volume_ml, rel=1e-3)
    export_result(plan, tmp_path / "a.nii", regions=True)
    voxels = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(tmp_path / "a.nii"))
    remnant_ml, resected_ml = np.bincount(voxels.ravel())[1:] / 1000
    assert remnant_ml == pytest.approx(plan.remnant.volume_ml, rel=0.01)
    assert resected_ml > remnant_ml
    with assert_input_error("no_anatomy"):
        export_result(plan, tmp_path / "a.vtu")


def test_simulation_files_have_the_same_named_elements(fit_directory, example_fit, tmp_path):
    paths = [export_file(fit_directory, tmp_path / f"a.{each}") for each in ("vtu", "inp", "msh")]
    size_filter = vtkCellSizeFilter()
    size_filter.SetInputData(read_with_vtk(vtkXMLUnstructuredGridReader(), paths[0]))
    size_filter.Update()
    grid = size_filter.GetOutput()
    volumes = vtk_to_numpy(grid.GetCellData().GetArray("Volume"))
    assert volumes.min() > 0
    assert 0.8 < volumes.sum() / (3 * example_fit.refined.area_mm2) < 1
    points = convert_to_lps(vtk_to_numpy(grid.GetPoints().GetData()))
    for name, label in (("inlet", "GEJ"), ("outlet", "Pylorus")):
        center = points[vtk_to_numpy(grid.GetPointData().GetArray(name)) > 0].mean(axis=0)
        assert np.linalg.norm(center - example_fit.landmarks[label]) < 10
    tetrahedra = vtk_to_numpy(grid.GetCells().GetConnectivityArray()).reshape(-1, 4) + 1
    abaqus_text, gmsh_text = paths[1].read_text(), paths[2].read_text()
    abaqus_rows = abaqus_text.partition("TYPE=C3D4\n")[2].partition("*")[0].splitlines()
    gmsh_rows = gmsh_text.partition("$Elements\n")[2].splitlines()[1 : 1 + len(tetrahedra)]
    assert (np.loadtxt(abaqus_rows, int, delimiter=",")[:, 1:] == tetrahedra).all()
    assert (np.loadtxt(gmsh_rows, int)[:, -4:] == tetrahedra).all()
    for names in (re.findall(r"SET=(\w+)", abaqus_text), re.findall(r'"(\w+)"', gmsh_text)):
        assert {*REGION_NAMES, "inlet", "outlet", "inner", "outer"} <= set(names)


def test_flattened_stomach_has_the_same_elements_in_a_thinner_wall(model):
    mean = Surface(model.mean, model.anatomy.faces)
    regular = build_wall_mesh(mean, model.anatomy, 3.0)
    flattened = build_wall_mesh(mean.apply_affine(np.diag([1, 0.3, 1, 1])), model.anatomy, 3.0)
    assert (regular.thicknesses_mm == 3).all()
    assert flattened.thicknesses_mm.min() < 3
    assert np.array_equal(regular.tetrahedra, flattened.tetrahedra)
    corners = flattened.points[flattened.tetrahedra]
    assert np.linalg.det(corners[:, 1:] - corners[:, :1]).min() > 0
    boundary = Surface(flattened.points, np.vstack(list(flattened.boundaries.values())))
    assert not len(find_intersecting_faces(boundary))
    # A closed surface with one tunnel has twice as many faces as vertices.
    assert len(boundary.faces) == 2 * len(np.unique(boundary.faces))


def test_unsuitable_requests_write_nothing(fit_directory, example_fit, tmp_path):
    distant_grid = (9, 9, 9), np.eye(4) + 900 * np.eye(4, k=3)
    for code, name, options in (
        ("unsupported_output_suffix", "a.hdf5", {}),
        ("unsupported_output_suffix", "a.h5", {}),
        ("unsupported_export_option", "a.stl", {"rtstruct": True}),
        ("invalid_thickness", "a.inp", {"thickness_mm": float("nan")}),
        ("missing_dicom_reference", "a.dcm", {}),
        ("reference_mismatch", "a.nii", {"reference": distant_grid}),
    ):
        with assert_input_error(code):
            export_result(example_fit, tmp_path / name, **options)
    assert not any(tmp_path.iterdir())
    with assert_input_error("output_replaces_input"):
        export_result(fit_directory, fit_directory / "refined.vtp", overwrite=True)
