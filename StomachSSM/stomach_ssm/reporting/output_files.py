"""The JSON summary and the atomic output that plans and comparisons share."""

import json
from pathlib import Path
from typing import Any

from ..core.version import __version__
from ..io.atomic import stage_output_files, write_files
from ..io.filenames import SUMMARY_FORMAT_VERSION
from ..planning.plan import Plan
from ..statistics.paired_comparison import Comparison


def serialize_summary(result: Plan | Comparison, extra_entries: dict[str, Any]) -> bytes:
    """Return a JSON document of the versions, the verdict, the findings and `extra_entries`."""
    summary = {
        "format_version": SUMMARY_FORMAT_VERSION,
        "verdict": result.verdict,
        "findings": [finding.to_dict() for finding in result.findings],
        **extra_entries,
        "stomach_ssm_version": __version__,
    }
    return json.dumps(summary, indent=2).encode()


def write_output_files(
    filenames: tuple[str, ...],
    contents: tuple[bytes, ...],
    output_directory: Path | str,
    overwrite: bool,
) -> None:
    """Write all the files or none. Raises as `stage_output_files`."""
    with stage_output_files(Path(output_directory), filenames, overwrite) as temporary_directory:
        write_files(dict(zip(filenames, contents, strict=True)), temporary_directory)
