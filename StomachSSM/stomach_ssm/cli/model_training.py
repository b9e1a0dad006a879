"""The steps that `build` and `template` share. Import it inside a handler: it loads NumPy."""

from argparse import Namespace
from collections.abc import Callable, Iterable
from pathlib import Path

from ..annotation.raters import ANNOTATIONS_DIRECTORY_NAME, Rater, select_rater
from ..core.errors import InputError
from ..core.parallel import TaskExecutor
from ..io.atomic import check_output_paths, protect_inputs
from ..io.case_discovery import find_unpaired_markups, list_segmented_cases
from ..io.locks import lock_output_file
from ..io.model_file import write_model
from ..io.read_errors import DamagedFileError, guard_file_read
from ..training.cohort import OrganLabels
from ..training.result import BuildResult
from .flags import format_error_with_flags
from .options import open_executor


def make_organ_labels(options: Namespace) -> OrganLabels:
    """Return the label selection of `add_cohort_options`."""
    return OrganLabels(
        options.label, options.segment, options.oesophagus_label, options.duodenum_label
    )


def resolve_rater(options: Namespace) -> Rater | None:
    """Return and print the rater whose annotations apply. Raises InputError if it is ambiguous."""
    if not options.scans_directory:
        return None
    directory = options.annotations or options.scans_directory / ANNOTATIONS_DIRECTORY_NAME
    if rater := select_rater(directory, options.rater):
        print(f"Using the annotations of {rater.name}.")
    return rater


def train_and_write_model(
    options: Namespace,
    train_model: Callable[[TaskExecutor], BuildResult],
    input_paths: Iterable[Path | str | None] = (),
) -> None:
    """Call `train_model`, write its model to --output, and print a summary.

    Raises InputError before training if the output is unusable or is one of `input_paths`.
    """
    output_path = options.output
    if output_path.suffix.lower() != ".npz":
        raise InputError(
            "A model is saved as a NumPy archive. Choose a name ending in .npz.",
            code="unsupported_output_suffix",
            path=output_path,
        )
    protect_inputs(input_paths, output_path.parent, [output_path.name])
    check_output_paths(output_path.parent, [output_path.name], options.overwrite)
    notice = _read_notice(options.notice) if options.notice else ""
    with lock_output_file(output_path), open_executor(options) as executor:
        result = train_model(executor)
        model = result.make_annotated_model(notice, options.population)
        write_model(model, output_path, options.overwrite)
    print(*result.format_summary(format_error_with_flags), sep="\n")
    if result.cohort:
        cases = list_segmented_cases(options.scans_directory)
        for path in find_unpaired_markups(options.scans_directory, cases):
            print(f"Not used: {path.name}, since no scan has its name.")
    print(f"Wrote {output_path}")


def _read_notice(path: Path) -> str:
    with guard_file_read(path, "UTF-8 text"):
        try:
            return path.read_text(encoding="utf-8-sig").strip()
        except UnicodeDecodeError as error:
            raise DamagedFileError(str(error)) from error
