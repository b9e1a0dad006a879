"""Reading and cleaning surface meshes."""

import numpy as np
import pytest
import trimesh
from vtkmodules.vtkIOLegacy import vtkPolyDataWriter

from stomach_ssm import InputError, Scan, Surface, read_scan
from stomach_ssm.geometry.polydata import convert_surface_to_polydata
from support.assertions import assert_input_error, assert_surfaces_close, get_finding_codes
from support.files import write_vtp

FORMATS = ["stl", "obj", "ply", "vtk", "vtp"]


def write_mesh(surface, path):
    """Write `surface` in LPS. Only VTP gets a SPACE tag."""
    lps_surface = surface.with_vertices(surface.vertices * [-1, -1, 1])
    if path.suffix == ".vtp":
        write_vtp(surface, path)
    elif path.suffix == ".vtk":
        writer = vtkPolyDataWriter()
        writer.SetInputData(convert_surface_to_polydata(lps_surface))
        writer.SetFileName(str(path))
        writer.Write()
    else:
        trimesh.Trimesh(lps_surface.vertices, lps_surface.faces).export(path)
    return path


@pytest.mark.parametrize("file_format", FORMATS)
def test_all_formats_give_the_same_surface(file_format, example_surface, tmp_path):
    scan = read_scan(write_mesh(example_surface, tmp_path / f"a.{file_format}"))
    assert_surfaces_close(scan.surface, example_surface)
    assert not scan.findings


def test_ras_tag_is_respected(example_surface, tmp_path):
    text = trimesh.Trimesh(example_surface.vertices, example_surface.faces).export(file_type="obj")
    (tmp_path / "a.OBJ").write_text(f"# Magen von Müller. SPACE=RAS\n{text}", encoding="latin-1")
    assert_surfaces_close(read_scan(tmp_path / "a.OBJ").surface, example_surface)


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize("kept_fraction", [0.001, 0.3, 0.7])
def test_truncated_mesh_is_flagged_or_rejected(
    file_format, kept_fraction, example_surface, tmp_path, capfd
):
    path = write_mesh(example_surface, tmp_path / f"a.{file_format}")
    path.write_bytes(path.read_bytes()[: int(kept_fraction * path.stat().st_size)])
    try:
        assert "open_surface" in get_finding_codes(read_scan(path))
    except InputError as error:
        assert error.code == "damaged_file"
    assert capfd.readouterr().err == ""


def test_out_of_range_vertex_index_is_rejected(tmp_path):
    (tmp_path / "a.vtk").write_text(
        "# vtk DataFile Version 4.2\nquad\nASCII\nDATASET POLYDATA\n"
        "POINTS 3 float\n0 0 0 1 0 0 0 1 0\nPOLYGONS 1 5\n4 0 1 2 999999999\n"
    )
    with assert_input_error("damaged_file"):
        read_scan(tmp_path / "a.vtk")


def test_triangle_soup_with_mixed_winding_is_welded(example_surface):
    is_flipped = np.random.default_rng(0).random(len(example_surface.faces)) < 0.6
    faces = np.where(is_flipped[:, None], example_surface.faces[:, ::-1], example_surface.faces)
    soup = Surface(example_surface.vertices[faces.ravel()], np.arange(faces.size).reshape(-1, 3))
    assert_surfaces_close(Scan.from_surface(soup).surface, example_surface)


@pytest.mark.parametrize(("offset_mm", "expected"), [(0, set()), (300, {"dropped_pieces"})])
def test_only_largest_shell_is_kept(offset_mm, expected, example_surface):
    interior_point = example_surface.vertices[0] - 8 * example_surface.normals[0]
    sphere = trimesh.creation.icosphere(radius=2).apply_translation(interior_point + offset_mm)
    faces = np.vstack([example_surface.faces, sphere.faces + len(example_surface.vertices)])
    scan = Scan.from_surface(Surface(np.vstack([example_surface.vertices, sphere.vertices]), faces))
    assert_surfaces_close(scan.surface, example_surface)
    assert get_finding_codes(scan) == expected


def test_flat_or_non_finite_surface_is_rejected(example_surface):
    with assert_input_error("no_enclosed_volume"):
        Scan.from_surface(example_surface.with_vertices(example_surface.vertices * [1, 1, 0]))
    with assert_input_error("non_finite_coordinates"):
        Scan.from_surface(example_surface.with_vertices(example_surface.vertices * np.nan))


@pytest.mark.parametrize("seed", range(5))
def test_corrupt_binary_legacy_cells_are_rejected(seed, example_surface, tmp_path):
    writer = vtkPolyDataWriter()
    writer.SetInputData(convert_surface_to_polydata(example_surface))
    writer.SetFileName(str(path := tmp_path / "a.vtk"))
    writer.SetFileVersion(42)
    writer.SetFileTypeToBinary()
    writer.Write()
    assert len(read_scan(path).surface.faces) == len(example_surface.faces)
    content = bytearray(path.read_bytes())
    content[-5000:-4000] = np.random.default_rng(seed).bytes(1000)
    path.write_bytes(content)
    with assert_input_error("damaged_file"):
        read_scan(path)
