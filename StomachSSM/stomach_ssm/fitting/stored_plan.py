"""Reading a stored plan's remnant, to compare with the stomach after the operation."""

from pathlib import Path

from ..core.errors import InputError
from ..core.findings import Finding
from ..io.filenames import SUMMARY_FORMAT_VERSION
from ..io.meshes import read_mesh
from ..io.plan_files import PART_FILENAMES, find_planned_operations
from ..io.read_errors import check_format_version, parse_json, read_text_file, translate_read_errors
from ..measurement.remnant import RemnantMeasurements
from ..scan.checks import OPERATED_FINDING
from ..scan.scan import Scan

PLANNED_FINDING = Finding(
    OPERATED_FINDING.code, "note", "This is a planned remnant, measured as an operated stomach is."
)


def read_planned_remnant(directory: Path) -> tuple[RemnantMeasurements, tuple[Finding, ...]]:
    """Return the measured remnant and the findings in the output of `write_plan`, of any release.

    Raises InputError if `directory` holds no plan with a remnant, or a damaged one.
    """
    operations = find_planned_operations(directory)
    mesh_path = directory / PART_FILENAMES[operations[0]][0] if operations else None
    if not mesh_path or not mesh_path.is_file():
        raise InputError(
            "The directory has no planned remnant or pouch. Give the output directory of a plan "
            "other than a total gastrectomy.",
            code="missing_remnant",
            path=directory,
        )
    summary_path = directory / f"{operations[0]}.json"
    with translate_read_errors(summary_path, "a plan's summary", "Plan again."):
        document = parse_json(read_text_file(summary_path))
        check_format_version(document["format_version"], SUMMARY_FORMAT_VERSION)
        findings = tuple(map(Finding.from_dict, document["findings"]))
    remnant = RemnantMeasurements.from_surface(Scan.from_surface(read_mesh(mesh_path)).surface)
    return remnant, (*findings, PLANNED_FINDING)
