"""Command line: python -m network_training.segmentation {pack,train,export}."""

import argparse
import logging
from pathlib import Path

from .archive import write_archive
from .export import export_network
from .training import TrainingSettings, train_network
from .unet import WIDTHS


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of the three subcommands."""
    parser = argparse.ArgumentParser(prog="python -m network_training.segmentation")
    commands = parser.add_subparsers(dest="command", required=True)
    pack = commands.add_parser("pack", help="write the training archive")
    pack.add_argument("archive", type=Path)
    pack.add_argument("--cts", type=Path, nargs="+", required=True, help="NAME_ct.nii.gz files")
    pack.add_argument("--label-maps", type=Path, nargs="*", default=[], help="maps without a CT")
    train = commands.add_parser("train", help="train one network, or resume its training")
    train.add_argument("role", choices=WIDTHS)
    train.add_argument("archive", type=Path)
    train.add_argument("output_directory", type=Path)
    train.add_argument("--duration-s", type=float, required=True)
    train.add_argument("--batch-size", type=int, default=TrainingSettings.batch_size)
    train.add_argument("--learning-rate", type=float, default=TrainingSettings.learning_rate)
    train.add_argument("--held-out", nargs="*", default=(), help="names of CTs to leave out")
    train.add_argument("--initial-weights", type=Path)
    train.add_argument("--seed", type=int, default=TrainingSettings.seed)
    export = commands.add_parser("export", help="convert trained weights to ONNX")
    export.add_argument("role", choices=WIDTHS)
    export.add_argument("weights_path", type=Path)
    export.add_argument("output_path", type=Path)
    return parser


def main() -> None:
    """Run the subcommand on the command line."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    options = vars(build_parser().parse_args())
    command = options.pop("command")
    if command == "pack":
        write_archive(options["archive"], options["cts"], options["label_maps"])
    elif command == "train":
        archive, output_directory = options.pop("archive"), options.pop("output_directory")
        train_network(archive, output_directory, TrainingSettings(**options))
    else:
        export_network(**options)


if __name__ == "__main__":
    main()
