"""Console setup and exit statuses, shared with the Slicer CLI module."""

import io
import sys

EXIT_SUCCESS = 0
EXIT_FAILURE = 1
EXIT_INVALID_INPUT = 2
EXIT_INTERRUPTED = 130


def configure_console() -> None:
    """Escape characters that the console cannot encode, for example in a Windows code page."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
