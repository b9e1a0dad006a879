"""The `sample` subcommand."""

from argparse import Namespace

from ..console import EXIT_SUCCESS
from ..options import (
    Subparsers,
    add_command_parser,
    add_components_option,
    add_dataset_options,
    add_executor_options,
    add_model_option,
)


def register_command(subparsers: Subparsers) -> None:
    """Add `sample` and its arguments."""
    parser = add_command_parser(
        subparsers, "sample", "sample random stomachs from the trained model", run_sample_command
    )
    add_dataset_options(parser)
    add_model_option(parser)
    add_components_option(parser)
    add_executor_options(parser)


def run_sample_command(options: Namespace) -> int:
    """Write a dataset of random samples of the model."""
    from ...fitting.pipeline import select_model_modes
    from ...io.atomic import protect_inputs
    from ...io.filenames import DATASET_ARRAY_FILENAME
    from ...io.model_file import load_model_or_default
    from ...synthesis.sources import ModelSource
    from ..dataset_generation import write_dataset_and_print_summary

    protect_inputs([options.model], options.output, [DATASET_ARRAY_FILENAME])
    model = select_model_modes(load_model_or_default(options.model), options.components)
    write_dataset_and_print_summary(ModelSource(model, options.seed), options)
    return EXIT_SUCCESS
