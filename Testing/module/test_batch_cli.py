"""The StomachSSMBatch CLI module, run as a subprocess."""

import os
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest
import xmlschema
from ctk_cli import CLIModule

from slicer_host.core import MODULE_DIRECTORY
from support.files import read_csv_rows

SCRIPT_PATH, XML_PATH = (
    MODULE_DIRECTORY / "StomachSSMBatch.py",
    MODULE_DIRECTORY / "StomachSSMBatch.xml",
)


@pytest.fixture(scope="module")
def parameters():
    """The module's parameters, as parsed by an independent reader of the execution model."""
    with XML_PATH.open(encoding="utf-8") as stream:
        return list(CLIModule(stream=stream).parameters())


def run_module(parameters, *extra_arguments, working_directory=None, **values):
    """Run like Slicer: pass each flag that has a value or a default, and a boolean only if true."""
    arguments = []
    for parameter in parameters:
        if not parameter.longflag:
            continue
        default = "." if parameter.typ == "directory" else parameter.default
        value = values.get(parameter.name, default)
        if parameter.typ == "boolean":
            if value:
                arguments.append(parameter.longflag)
        elif value not in (None, ""):
            arguments += [parameter.longflag, str(value)]
    return subprocess.run(
        [sys.executable, SCRIPT_PATH, *extra_arguments, *arguments],
        capture_output=True,
        text=True,
        cwd=working_directory,
    )


def test_module_reports_progress_and_returns_counts(parameters, cases_directory, tmp_path_factory):
    output = tmp_path_factory.mktemp("results")
    (cases_directory / "bad.stl").write_bytes(b"x")
    # A mask is checked against its CT, and this painted image would flag it.
    (cases_directory / "a_ct.nii").unlink()
    values = {
        "casesFolder": cases_directory,
        "outputFolder": output,
        "components": 12,
        "noRefine": True,
    }
    process = run_module(parameters, "--returnparameterfile", output / "counts", **values)
    assert process.returncode == 0, process.stderr
    progress = re.findall(r"<filter-progress>(.*)</filter-progress>", process.stdout)
    assert list(map(float, progress)) == pytest.approx([0, 1 / 3, 2 / 3, 1], abs=1e-3)
    counts = dict(line.split(" = ") for line in (output / "counts").read_text().splitlines())
    assert counts == {"cases": "3", "good": "2", "check": "0", "failed": "1"}
    assert list(counts) == [
        parameter.name
        for parameter in parameters
        if parameter.channel == "output" and not parameter.longflag
    ]
    row = read_csv_rows(output / "results.csv")[0]
    assert ("beta_12" in row, "beta_13" in row, "refined_max_mm" in row) == (True, False, False)
    assert run_module(parameters, **values).returncode == 1


def test_invalid_input_gives_one_line(parameters, tmp_path):
    process = run_module(parameters, casesFolder=tmp_path, outputFolder=tmp_path / "out")
    assert (process.returncode, len(process.stderr.splitlines())) == (2, 1)
    assert "--outputFolder" in run_module(parameters).stderr


def test_unset_output_directory_is_rejected(parameters, cases_directory, tmp_path_factory):
    working_directory = tmp_path_factory.mktemp("working_directory")
    process = run_module(
        parameters, casesFolder=cases_directory, working_directory=working_directory
    )
    assert (process.returncode, list(working_directory.iterdir())) == (2, [])
    assert "outputFolder" in process.stderr


def test_unset_cases_directory_is_not_the_working_directory(parameters, cases_directory):
    process = run_module(
        parameters, outputFolder=cases_directory / "results", working_directory=cases_directory
    )
    assert (process.returncode, (cases_directory / "results").exists()) == (2, False)
    assert "casesFolder" in process.stderr


def test_table_is_used_when_cases_directory_is_unset(parameters, cases_directory):
    (cases_directory / "cases.csv").write_text("case,input\nlisted,b.vtp\n")
    values = {
        "casesTable": cases_directory / "cases.csv",
        "outputFolder": cases_directory / "results",
        "jobs": 1,
    }
    process = run_module(parameters, working_directory=cases_directory, noRefine=True, **values)
    assert process.returncode == 0, process.stderr
    assert [row["case"] for row in read_csv_rows(cases_directory / "results" / "results.csv")] == [
        "listed"
    ]


def test_module_is_discoverable_by_slicer():
    assert SCRIPT_PATH.read_bytes().startswith(b"#!")
    process = subprocess.run([sys.executable, SCRIPT_PATH, "--xml"], capture_output=True, text=True)
    assert process.stdout.strip() == XML_PATH.read_text(encoding="utf-8").strip()


@pytest.mark.external_schema
def test_xml_matches_execution_model_schema():
    if not (schema := os.environ.get("SLICER_CLI_SCHEMA")):
        pytest.skip("SLICER_CLI_SCHEMA does not name CTK's ctkCmdLineModule.xsd")
    # The schema requires a flag or an index on the counts, but Slicer returns them only without.
    root = ElementTree.parse(XML_PATH).getroot()
    for count in root.iterfind("parameters/integer[channel='output']"):
        count.insert(1, ElementTree.fromstring("<index>1000</index>"))
    # It also has one pattern that is not valid XSD.
    assert not list(xmlschema.XMLSchema(schema, validation="lax").iter_errors(root))


@pytest.mark.parametrize(
    ("values", "flag"),
    [({"label": 3, "segment": "Stomach"}, "--segment"), ({"jobs": -1}, "--jobs")],
)
def test_invalid_option_names_its_flag(values, flag, parameters, tmp_path):
    process = run_module(parameters, casesFolder=tmp_path, outputFolder=tmp_path / "out", **values)
    assert process.returncode == 2
    assert flag in process.stderr.splitlines()[-1]
