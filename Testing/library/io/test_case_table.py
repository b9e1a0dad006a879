"""Assigning roles to the columns of a case table."""

import pytest

from stomach_ssm.io.case_table import read_case_table
from support.assertions import assert_input_error


def read_case(tmp_path, header, row):
    (tmp_path / "cases.csv").write_text(f"{header}\n{row}\n", encoding="utf-8")
    (case,) = read_case_table(tmp_path / "cases.csv")
    return case


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("case,scan,mask,landmarks", "a,ct.nii,m.nii,a.fcsv"),
        ("path,segmentation", "ct.nii,m.nii"),
        ("Mask file,File", "m.nii,ct.nii"),
        ("image,label", "ct.nii,m.nii"),
        ("ct,scan", "ct.nii,m.nii"),
        ("scan,ct,mask", "2,ct.nii,m.nii"),
    ],
)
def test_mask_and_ct_columns_are_distinguished(header, row, tmp_path):
    case = read_case(tmp_path, header, row)
    assert (case.scan_path.name, case.ct_path.name, case.error_message) == ("m.nii", "ct.nii", "")


@pytest.mark.parametrize(
    ("header", "code"),
    [
        ("mask,segmentation", "ambiguous_columns"),
        ("input,mask", "ambiguous_columns"),
        ("scan,path", "ambiguous_columns"),
        ("mask,mask", "ambiguous_columns"),
        ("scan,truth", "unassigned_file_column"),
    ],
)
def test_ambiguous_header_names_the_column(header, code, tmp_path):
    with assert_input_error(code, match=repr(header.split(",")[1])):
        read_case(tmp_path, header, "a.nii,b.nii")


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("Patient name,ID,mask", "Doe Jane,7,m.nii", "7"),
        ("Name,Subject ID,mask", "Doe,S7,m.nii", "S7"),
        ("Patient name,mask", "Doe2,m.nii", "m"),
        ("patient,mask", "Doe,m.nii", "m"),
        ("Case name,ID,mask", "John Smith,7,m.nii", "7"),
        ("Name,MRN,mask", "Smith1962,7,m.nii", "m"),
        ("patient,mask", "Smith_John_1962,m.nii", "m"),
        ("patient,mask", "P007,m.nii", "P007"),
        ("id,case,mask", "7,first,m.nii", "first"),
    ],
)
def test_personal_names_are_not_case_names(header, row, expected, tmp_path):
    assert read_case(tmp_path, header, row).name == expected
