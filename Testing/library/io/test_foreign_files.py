"""Label maps, meshes, landmarks and tables as other programs write them."""

import gzip
import json
import os
import sys

import meshio
import nibabel
import nrrd
import numpy as np
import openpyxl
import pytest
import SimpleITK
import trimesh
from scipy import ndimage

from stomach_ssm import read_scan
from stomach_ssm.batch.cases import discover_cases
from stomach_ssm.io.coordinates import RAS_TO_LPS
from stomach_ssm.io.markups import read_markups
from stomach_ssm.io.meshes import read_mesh, serialize_mesh
from support.assertions import assert_input_error, assert_surfaces_close, get_finding_codes
from support.files import write_markups, write_nifti


@pytest.fixture(scope="module")
def organ_labels(example_mask):
    """The stomach as label 11, with three other organs."""
    labels = example_mask[0] * np.uint8(11)
    for index, label in enumerate((1, 3, 13)):
        labels[:8, 10 * index : 10 * index + 8, 2:10] = label
    return labels


@pytest.mark.numpy1
def test_label_names_in_nifti_extension(organ_labels, example_mask, scan, tmp_path):
    image = nibabel.Nifti1Image(organ_labels, example_mask[1])
    xml = (
        b'<?xml version="1.0" encoding="UTF-8"?> <CaretExtension><VolumeInformation><LabelTable>'
        b'<Label Key="1"><![CDATA[liver]]></Label><Label Key="11"><![CDATA[stomach]]></Label>'
        b"</LabelTable></VolumeInformation></CaretExtension>\n    "
    )
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension(0, xml))
    nibabel.save(image, tmp_path / "a.nii")
    assert_surfaces_close(read_scan(tmp_path / "a.nii").surface, scan.surface)


@pytest.mark.parametrize("names", [{"stomach": 11, "all": [1, 11]}, {"11": "Stomach"}])
def test_nnunet_dataset_names_its_labels(names, organ_labels, example_mask, scan, tmp_path):
    for path in (tmp_path / "imagesTr/a_0000.nii", tmp_path / "labelsTr/a.nii"):
        path.parent.mkdir()
        write_nifti(path, organ_labels, example_mask[1])
    (tmp_path / "dataset.json").write_text(json.dumps({"labels": names}))
    (case,) = discover_cases(tmp_path)
    assert case.ct_path.name == "a_0000.nii"
    assert_surfaces_close(read_scan(case.scan_path).surface, scan.surface)


def test_quantized_labels_and_wrong_gzip_suffix(organ_labels, example_mask, scan, tmp_path):
    content = nibabel.Nifti2Image(organ_labels * 1.0, example_mask[1], dtype=np.uint8).to_bytes()
    (tmp_path / "a.nii.gz").write_bytes(content)
    (tmp_path / "a.nii").write_bytes(gzip.compress(content, 1))
    for name in ("a.nii", "a.nii.gz"):
        assert_surfaces_close(read_scan(tmp_path / name, label=11).surface, scan.surface)


@pytest.mark.parametrize(("peak", "order"), [(255, 1), (11, 1), (1.0, 1), (1.0, 3)])
def test_soft_mask_is_thresholded_at_half(peak, order, example_mask, scan, tmp_path):
    values = ndimage.shift(example_mask[0] * np.float32(peak), 0.3, order=order)
    voxels = values if isinstance(peak, float) else np.rint(values).astype(np.uint8)
    actual = read_scan(write_nifti(tmp_path / "a.nii", voxels, example_mask[1]))
    assert actual.surface.volume_ml == pytest.approx(scan.surface.volume_ml, rel=0.01)
    assert get_finding_codes(actual) == {"soft_mask"}


def test_similar_label_values_are_no_soft_mask(organ_labels, example_mask, scan, tmp_path):
    voxels = np.array([0, 10, 0, 11, *[13] * 8, 0, 12], np.uint8)[organ_labels]
    actual = read_scan(write_nifti(tmp_path / "a.nii", voxels, example_mask[1]), label=13)
    assert_surfaces_close(actual.surface, scan.surface)


@pytest.mark.parametrize("shift", [(0.4, 0.4, 0.4), (0, 0, 0.5)])
def test_interpolated_labels_are_the_one_finding(shift, organ_labels, example_mask, tmp_path):
    voxels = ndimage.shift(organ_labels, shift, order=1)
    actual = read_scan(write_nifti(tmp_path / "a.nii", voxels, example_mask[1]), label=11)
    assert get_finding_codes(actual) == {"interpolated_labels"}


@pytest.mark.parametrize(("unit", "length_mm"), [("m", 1000), ("Centimeters", 10), ("px", None)])
def test_nrrd_units_are_applied(unit, length_mm, example_mask, scan, tmp_path):
    matrix = example_mask[1][:3] / (length_mm or 1)
    header = {"space directions": matrix[:, :3].T, "space origin": matrix[:, 3], "space": "RAS"}
    header |= {"space units": [unit] * 3, "encoding": "raw"}
    nrrd.write(str(path := tmp_path / "a.nrrd"), example_mask[0].view(np.uint8), header)
    if length_mm:
        assert_surfaces_close(read_scan(path).surface, scan.surface)
    else:
        with assert_input_error("unknown_unit"):
            read_scan(path)


@pytest.mark.numpy1
@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that are not UTF-8")
@pytest.mark.parametrize("name", ["a.vtk", "a.mhd"])
def test_itk_label_map_in_latin1_directory(name, example_mask, scan, tmp_path):
    image = SimpleITK.ReadImage(write_nifti(tmp_path / "a.nii", *example_mask))
    (tmp_path / "in").mkdir()
    SimpleITK.WriteImage(SimpleITK.DICOMOrient(image, "LPS"), tmp_path / "in" / name)
    directory = (tmp_path / "in").rename(tmp_path / os.fsdecode(b"M\xfcller"))
    assert_surfaces_close(read_scan(directory / name).surface, scan.surface)


@pytest.mark.parametrize("length_mm", [10, 1000])
def test_mesh_and_landmarks_are_scaled(length_mm, example_surface, true_landmarks, tmp_path):
    mesh = example_surface.with_vertices(example_surface.vertices / length_mm)
    (tmp_path / "a.ply").write_bytes(serialize_mesh(mesh, ".ply"))
    for scale in (1, length_mm):
        write_markups({"GEJ": true_landmarks["GEJ"] / scale}, ["GEJ"], tmp_path / "a.mrk.json")
        actual = read_scan(tmp_path / "a.ply", landmarks=tmp_path / "a.mrk.json")
        assert actual.landmarks["GEJ"] == pytest.approx(true_landmarks["GEJ"])
    assert_surfaces_close(actual.surface, example_surface)
    assert [(each.code, each.severity) for each in actual.findings] == [("rescaled", "note")]


@pytest.mark.parametrize("keyword", ["o", "g"])
def test_obj_object_is_selected_by_name(keyword, tmp_path):
    (path := tmp_path / "a.obj").write_text(
        "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 4\n"
        f"{keyword} liver\nf 1 2 4\n{keyword} Stomach\nf 1 2 3\n"
    )
    assert (read_mesh(path).area_mm2, read_mesh(path, "Liver").area_mm2) == (0.5, 2)
    with assert_input_error("segment_not_found", "liver"):
        read_mesh(path, "spleen")


@pytest.mark.parametrize("file_type", ["stl_ascii", "obj"])
def test_decimal_commas_in_mesh(file_type, example_surface, tmp_path):
    mesh = example_surface.apply_affine(RAS_TO_LPS)
    text = trimesh.Trimesh(mesh.vertices, mesh.faces).export(file_type=file_type)
    (path := tmp_path / f"a.{file_type[:3]}").write_text(text.replace(".", ","))
    assert_surfaces_close(read_scan(path).surface, example_surface)


@pytest.mark.numpy1
def test_tetrahedral_vtk_gives_its_boundary_after_a_damaged_file(tmp_path, capfd):
    (tmp_path / "damaged.vtk").write_text(
        "# vtk DataFile Version 4.2\n\nASCII\nDATASET POLYDATA\n"
        "FIELD FieldData 1\nSPACE -1 1 string\n"
    )
    with assert_input_error("damaged_file"):
        read_mesh(tmp_path / "damaged.vtk")
    meshio.write_points_cells(tmp_path / "a.vtk", 60 * np.eye(4, 3, -1), {"tetra": [[0, 1, 2, 3]]})
    assert read_mesh(tmp_path / "a.vtk").volume_ml == pytest.approx(36)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("delimiter", "decimal"), [(";", "."), (";", ","), ("\t", ","), (",", ",")]
)
def test_fcsv_separators(delimiter, decimal, tmp_path):
    row = "1 1.5 -2.25 3.5 0 0 0 1 1 1 0 GEJ Mündung ".replace(".", decimal).replace(" ", delimiter)
    (path := tmp_path / "a.fcsv").write_text(
        f"# CoordinateSystem = RAS{delimiter}\n{row}", "cp1252"
    )
    if delimiter == decimal:
        with assert_input_error("ambiguous_decimal_commas"):
            read_markups(path)
    else:
        assert read_markups(path)[0]["GEJ"].tolist() == [1.5, -2.25, 3.5]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Dvořák", "cp1250"),
        ("Иванов", "cp1251"),
        ("Б", "cp1251"),
        ("胃癌", "gbk"),
        ("Doğan", "cp1254"),
    ],
)
def test_uncertain_table_encoding_is_named(name, encoding, tmp_path):
    (path := tmp_path / "a.csv").write_text(f"input,group\na.nii,{name}\n", encoding)
    with assert_input_error("unknown_encoding"):
        discover_cases(path)
    path.write_text(f"input,group\na.nii,{name}\n", "utf-8")
    assert discover_cases(path)[0].extra_columns == {"group": name}


def test_workbook_table_is_found_on_any_sheet(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes"])
    sheet = workbook.create_sheet()
    for row in (["Study"], [], ["Case", "Mask", "Label", "BMI"], [7, "胃.nii", 11.0, 31.1], []):
        sheet.append(row)
    workbook.save(tmp_path / "a.xlsx")
    (case,) = discover_cases(tmp_path / "a.xlsx")
    assert (case.name, case.scan_path.name, case.label) == ("7", "胃.nii", 11)
    assert case.extra_columns == {"BMI": "31.1"}
    (tmp_path / "a.xlsx").write_bytes((tmp_path / "a.xlsx").read_bytes()[:-99])
    with assert_input_error("damaged_file"):
        discover_cases(tmp_path / "a.xlsx")
