"""The `generate` subcommand."""

from argparse import Namespace

from ...synthesis.settings import PRESET_NAMES
from ..console import EXIT_SUCCESS
from ..options import (
    Subparsers,
    add_command_parser,
    add_dataset_options,
    add_executor_options,
    add_template_option,
)


def register_command(subparsers: Subparsers) -> None:
    """Add `generate` and its arguments."""
    parser = add_command_parser(
        subparsers,
        "generate",
        "generate synthetic stomachs with the paper's generator",
        run_generate_command,
    )
    add_dataset_options(parser)
    parser.add_argument(
        "--preset",
        default=PRESET_NAMES[0],
        help=f"{', '.join(PRESET_NAMES)} or a JSON file of ranges (%(default)s)",
    )
    parser.add_argument(
        "--tract", action="store_true", help="also write each shape's schematic tract"
    )
    add_template_option(parser)
    add_executor_options(parser)


def run_generate_command(options: Namespace) -> int:
    """Write a dataset of stomachs from the parametric generator."""
    from ...io.atomic import protect_inputs
    from ...io.filenames import DATASET_ARRAY_FILENAME, DATASET_METADATA_FILENAME
    from ...io.model_file import load_template_or_default
    from ...synthesis.generator import Generator
    from ...synthesis.presets import read_preset
    from ...synthesis.sources import GeneratorSource
    from ..dataset_generation import write_dataset_and_print_summary

    # Without --overwrite, using the output's dataset.json as the preset only resumes the dataset.
    if options.overwrite:
        protect_inputs([options.preset], options.output, [DATASET_METADATA_FILENAME])
    protect_inputs([options.template], options.output, [DATASET_ARRAY_FILENAME])
    preset = read_preset(options.preset)
    print(f"No stomach can have {preset.infeasible_fraction:.0%} of this preset's dimensions.")
    generator = Generator(load_template_or_default(options.template))
    source = GeneratorSource(generator, preset, options.seed, options.tract)
    write_dataset_and_print_summary(source, options)
    return EXIT_SUCCESS
