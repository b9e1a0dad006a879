"""The settings of the Review and Analyze sections."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

SLIDER_MAXIMUM = 100


@dataclass(frozen=True)
class ReviewSettings:
    """A batch's output and its input. A `label` of 0 selects the stomach by its name."""

    PARAMETER_NAME: ClassVar[str] = "Review"

    results_directory: str = ""
    cases_path: str = ""
    label: int = 0

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Read the stored form. Raises KeyError if a key of `to_dict` is missing."""
        return cls(document["results"], document["cases"], document["label"])

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, whose keys must not change."""
        return {"results": self.results_directory, "cases": self.cases_path, "label": self.label}


@dataclass(frozen=True)
class AnalysisInputSettings:
    """The arguments of `analyze`."""

    PARAMETER_NAME: ClassVar[str] = "Analysis"

    results_directory: str = ""
    formula: str = ""
    subject_column: str = ""
    remove_size: bool = False
    output_directory: str = ""

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Read the stored form. Raises KeyError if a key of `to_dict` is missing."""
        return cls(*(document[key] for key in cls().to_dict()))

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, whose keys must not change, in the order of the fields."""
        return {
            "results": self.results_directory,
            "formula": self.formula,
            "subject": self.subject_column,
            "remove_size": self.remove_size,
            "output": self.output_directory,
        }
