"""The top-level argument parser. It imports no numeric package, so that help is fast."""

from argparse import ArgumentParser

from ..core.version import __version__
from .commands import (
    agreement,
    analyze,
    batch,
    build,
    compare,
    demo,
    evaluate,
    export,
    fit,
    generate,
    plan,
    review,
    sample,
    segment,
    template,
)

# In the order of the help text.
_COMMAND_MODULES = (
    demo,
    segment,
    fit,
    batch,
    review,
    analyze,
    plan,
    compare,
    generate,
    sample,
    agreement,
    build,
    template,
    evaluate,
    export,
)


def build_parser() -> ArgumentParser:
    """Return the parser of all subcommands. Each sets `handler` on the parsed options."""
    parser = ArgumentParser(
        prog="stomach-ssm",
        description="A statistical shape model of the stomach. For research; not a medical device.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in _COMMAND_MODULES:
        module.register_command(subparsers)
    return parser
