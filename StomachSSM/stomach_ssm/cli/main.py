"""The entry point of the `stomach-ssm` command."""

import os
import sys
from collections.abc import Sequence

from ..core.errors import InputError
from .console import EXIT_FAILURE, EXIT_INTERRUPTED, EXIT_INVALID_INPUT, configure_console
from .flags import format_error_with_flags
from .parser import build_parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the subcommand in `arguments`, or in `sys.argv`, and return the exit status."""
    configure_console()
    options = build_parser().parse_args(arguments)
    try:
        return options.handler(options)
    except InputError as error:
        print(f"stomach-ssm: {format_error_with_flags(error)}", file=sys.stderr)
        return EXIT_INVALID_INPUT
    except BrokenPipeError:
        # The reader closed the pipe. Without this, flushing stdout at exit would raise again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_FAILURE
    except OSError as error:
        print(f"stomach-ssm: {error}. Check the path and its access rights.", file=sys.stderr)
        return EXIT_INVALID_INPUT
    except MemoryError:
        print("stomach-ssm: Out of memory. Crop the input, or use fewer --jobs.", file=sys.stderr)
        return EXIT_INVALID_INPUT
    except KeyboardInterrupt:
        print("stomach-ssm: Interrupted.", file=sys.stderr)
        return EXIT_INTERRUPTED
