"""The settings that the StomachSSM module saves in its parameter node."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from stomach_ssm.fitting.pipeline import DEFAULT_COMPONENT_COUNT


@dataclass(frozen=True)
class SelectionSettings:
    """The selected segment. `stomach_id` is the last selected node's, even if it was removed."""

    PARAMETER_NAME: ClassVar[str] = "Selection"

    stomach_id: str = ""
    segment_id: str = ""

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Read the stored form. Raises KeyError if a key of `to_dict` is missing."""
        return cls(stomach_id=document["stomach_id"], segment_id=document["segment_id"])

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, whose keys must not change."""
        return {"stomach_id": self.stomach_id, "segment_id": self.segment_id}


@dataclass(frozen=True)
class FitSettings:
    """The options of the fit. An empty `model_path` selects the bundled model."""

    PARAMETER_NAME: ClassVar[str] = "FitSettings"

    component_count: int = DEFAULT_COMPONENT_COUNT
    refine: bool = True
    model_path: str = ""
    solver: str = "gauss-newton"
    operated: bool = False
    enforce_landmarks: bool = False

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Read the stored form. Raises KeyError if a key of `to_dict` is missing."""
        return cls(
            component_count=document["components"],
            refine=document["refine"],
            model_path=document["model_path"],
            solver=document["solver"],
            operated=document["operated"],
            enforce_landmarks=document["enforce_landmarks"],
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, whose keys must not change."""
        return {
            "components": self.component_count,
            "refine": self.refine,
            "model_path": self.model_path,
            "solver": self.solver,
            "operated": self.operated,
            "enforce_landmarks": self.enforce_landmarks,
        }


@dataclass(frozen=True)
class DisplaySettings:
    """How the fit is displayed.

    `coloring` is model_to_scan, scan_to_model, regions, uncertainty, unusual_sd or plain.
    """

    PARAMETER_NAME: ClassVar[str] = "DisplaySettings"

    coloring: str = "model_to_scan"
    signed: bool = False
    clip_mm: float = 4.0
    refined: bool = False
    outline: bool = True
    curves: bool = False
    sleeve: bool = False

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Read the stored form. Raises KeyError if a key of `to_dict` is missing."""
        return cls(
            coloring=document["colouring"],
            signed=document["signed"],
            clip_mm=document["clip_mm"],
            refined=document["refined"],
            outline=document["outline"],
            curves=document["curves"],
            sleeve=document["sleeve"],
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, whose keys must not change."""
        return {
            "colouring": self.coloring,
            "signed": self.signed,
            "clip_mm": self.clip_mm,
            "refined": self.refined,
            "outline": self.outline,
            "curves": self.curves,
            "sleeve": self.sleeve,
        }


@dataclass(frozen=True)
class ExplorationSettings:
    """The manual mode coefficients in SD, or None while the fit is displayed."""

    PARAMETER_NAME: ClassVar[str] = "Exploration"

    beta: list[float] | None = None

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Read the stored form. Raises KeyError if a key of `to_dict` is missing."""
        return cls(beta=document["beta"])

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, whose keys must not change."""
        return {"beta": self.beta}


@dataclass(frozen=True)
class ComparisonSettings:
    """What to compare. Without `second_directory` and `group_column`, the second is the fit."""

    PARAMETER_NAME: ClassVar[str] = "CompareSettings"

    first_directory: str = ""
    second_directory: str = ""
    group_column: str = ""

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Read the stored form. Raises KeyError if a key of `to_dict` is missing."""
        return cls(
            first_directory=document["first"],
            second_directory=document["second"],
            group_column=document["by"],
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, whose keys must not change."""
        return {
            "first": self.first_directory,
            "second": self.second_directory,
            "by": self.group_column,
        }
