"""The generator module's settings, which are saved with the scene."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from stomach_ssm.synthesis.settings import DATASET_FORMATS, PRESET_NAMES
from stomach_ssm.training.settings import DEFAULT_REAL_WEIGHT, DEFAULT_SYNTHETIC_SHAPE_COUNT

MODULE_NAME = "StomachSSMGenerator"
CUSTOM_PRESET = "own"


@dataclass(frozen=True)
class DesignSettings:
    """`values` holds the parameters that were set; the others are neutral or follow the shape."""

    PARAMETER_NAME: ClassVar[str] = "Design"

    values: dict[str, float] = field(default_factory=dict)
    seed: int = 0

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Read the stored form. Raises KeyError if a key of `to_dict` is missing."""
        return cls(values=document["values"], seed=document["seed"])

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, whose keys must not change."""
        return {"values": self.values, "seed": self.seed}


@dataclass(frozen=True)
class PreviewSettings:
    """The visible parts. `browsed_index` selects a data set's shape in place of the design."""

    PARAMETER_NAME: ClassVar[str] = "Shown"

    preview: bool = False
    regions: bool = False
    landmarks: bool = True
    joints: bool = False
    tract: bool = False
    browsed_index: int | None = None

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Read the stored form. Raises KeyError if a key of `to_dict` is missing."""
        return cls(
            preview=document["preview"],
            regions=document["regions"],
            landmarks=document["landmarks"],
            joints=document["joints"],
            tract=document["tract"],
            browsed_index=document["browsed"],
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, whose keys must not change."""
        return {
            "preview": self.preview,
            "regions": self.regions,
            "landmarks": self.landmarks,
            "joints": self.joints,
            "tract": self.tract,
            "browsed": self.browsed_index,
        }


@dataclass(frozen=True)
class RangeSettings:
    """The selected preset. `custom_ranges` applies only if `preset` is `CUSTOM_PRESET`."""

    PARAMETER_NAME: ClassVar[str] = "Ranges"

    preset: str = PRESET_NAMES[0]
    custom_ranges: dict[str, list[float]] = field(default_factory=dict)

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Read the stored form. Raises KeyError if a key of `to_dict` is missing."""
        return cls(preset=document["preset"], custom_ranges=document["own"])

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, whose keys must not change."""
        return {"preset": self.preset, "own": self.custom_ranges}


@dataclass(frozen=True)
class DatasetSettings:
    """The options for generating a data set."""

    PARAMETER_NAME: ClassVar[str] = "DataSetSettings"

    shape_count: int = 6000
    seed: int = 0
    file_format: str = DATASET_FORMATS[0]
    tract: bool = False
    output_directory: str = ""

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Read the stored form. Raises KeyError if a key of `to_dict` is missing."""
        return cls(
            shape_count=document["count"],
            seed=document["seed"],
            file_format=document["file_format"],
            tract=document["tract"],
            output_directory=document["folder"],
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, whose keys must not change."""
        return {
            "count": self.shape_count,
            "seed": self.seed,
            "file_format": self.file_format,
            "tract": self.tract,
            "folder": self.output_directory,
        }


@dataclass(frozen=True)
class RebuildSettings:
    """The options for building a model.

    `base` is fresh (shapes generated during the build), data_set, nothing or bundled. A label of 0
    means that none is given.
    """

    PARAMETER_NAME: ClassVar[str] = "RebuildSettings"

    base: str = "fresh"
    synthetic_shape_count: int = DEFAULT_SYNTHETIC_SHAPE_COUNT
    dataset_directory: str = ""
    scans_directory: str = ""
    stomach_label: int = 0
    oesophagus_label: int = 0
    duodenum_label: int = 0
    rater: str = ""
    real_weight: float = DEFAULT_REAL_WEIGHT
    solver: str = "gauss-newton"
    test_scans_directory: str = ""
    output_path: str = ""

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Read the stored form. Raises KeyError if a key of `to_dict` is missing."""
        return cls(
            base=document["base"],
            synthetic_shape_count=document["fresh_count"],
            dataset_directory=document["data_set"],
            scans_directory=document["scans"],
            stomach_label=document["stomach_label"],
            oesophagus_label=document["oesophagus_label"],
            duodenum_label=document["duodenum_label"],
            rater=document["rater"],
            real_weight=document["real_weight"],
            solver=document["solver"],
            test_scans_directory=document["test_scans"],
            output_path=document["output"],
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, whose keys must not change."""
        return {
            "base": self.base,
            "fresh_count": self.synthetic_shape_count,
            "data_set": self.dataset_directory,
            "scans": self.scans_directory,
            "stomach_label": self.stomach_label,
            "oesophagus_label": self.oesophagus_label,
            "duodenum_label": self.duodenum_label,
            "rater": self.rater,
            "real_weight": self.real_weight,
            "solver": self.solver,
            "test_scans": self.test_scans_directory,
            "output": self.output_path,
        }


@dataclass(frozen=True)
class RebuildResult:
    """The last model that was built, its summary, and its curves with the bundled model's."""

    PARAMETER_NAME: ClassVar[str] = "Rebuilt"

    model_path: str = ""
    summary_lines: list[str] = field(default_factory=list)
    curves: dict[str, list[dict[str, Any]]] = field(default_factory=dict)

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Read the stored form. Raises KeyError if a key of `to_dict` is missing."""
        return cls(
            model_path=document["model"], summary_lines=document["lines"], curves=document["curves"]
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, whose keys must not change."""
        return {"model": self.model_path, "lines": self.summary_lines, "curves": self.curves}
