"""The steps that `generate` and `sample` share. Import it inside a handler: it loads NumPy."""

from argparse import Namespace

from ..io.filenames import CONTACT_SHEET_FILENAME
from ..synthesis.dataset import write_dataset
from ..synthesis.sources import ShapeSource
from .options import open_executor


def write_dataset_and_print_summary(source: ShapeSource, options: Namespace) -> None:
    """Write --count shapes from `source` to --output, and print a summary."""
    with open_executor(options) as executor:
        summary = write_dataset(
            source, options.count, options.output, executor, options.format, options.overwrite
        )
    print(*summary.format_summary(), sep="\n")
    print(f"Contact sheet: {options.output / CONTACT_SHEET_FILENAME}")
