"""The exceptions that are shown to users."""

import re
from collections.abc import Mapping
from pathlib import Path


class InputError(ValueError):
    """Input that cannot be used.

    `message` states the cause and the remedy, and `code` identifies the cause for programs.
    `path` is the file concerned, if any. `parameters` are the library parameters that the message
    names in backticks, so that each interface can show its own names for them.
    """

    def __init__(
        self,
        message: str,
        *,
        code: str = "invalid_input",
        path: Path | str | None = None,
        parameters: tuple[str, ...] = (),
    ) -> None:
        super().__init__(message)
        self.message, self.code, self.parameters = message, code, parameters
        self.path = None if path is None else Path(path)

    def __str__(self) -> str:
        return self.format_message({})

    def format_message(self, parameter_labels: Mapping[str, str]) -> str:
        """Return the path and the message, with each parameter replaced by its label, if given."""
        labels = {
            name: parameter_labels[name] for name in self.parameters if name in parameter_labels
        }
        message = re.sub(r"`(\w+)`", lambda match: labels.get(match[1], match[0]), self.message)
        return message if self.path is None else f"{self.path}: {message}"


class SetupError(InputError):
    """A dependency or service is unavailable, so every other case would fail in the same way."""


class IntensityImageError(InputError):
    """An intensity image was given where a label map was expected."""


class SegmentSelectionError(InputError):
    """No segment of a label map, or more than one, matches the selection of the stomach."""
