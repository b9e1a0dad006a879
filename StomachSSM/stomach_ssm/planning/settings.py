"""What the surgeon chooses. Nothing numeric is imported, so that the command's help can use it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from ..core.errors import InputError

SETTING_LIMITS = {
    "bougie_fr": (24, 60),
    "pylorus_mm": (10, 100),
    "gej_mm": (0, 40),
    "wall_mm": (1, 6),
    "slack_mm": (0, 8),
    "widening_mm": (-8, 20),
    "length_mm": (20, 200),
    "width_mm": (15, 60),
    "volume_ml": (10, 200),
    "margin_mm": (5, 100),
    "radius_mm": (0, 80),
    "line_fractions": (0, 1),
}
BYPASS_TYPES = ("roux-en-y", "one-anastomosis")
GASTRECTOMY_EXTENTS = ("auto", "distal", "proximal", "total")
DEFAULT_POUCH_LENGTH_MM = 40.0
DEFAULT_POUCH_WIDTHS_MM = {"roux-en-y": 30.0, "one-anastomosis": 25.0}


def check_setting_limits(name: str, *values: float | None) -> None:
    """Raise InputError unless each of `values` is None or within `SETTING_LIMITS[name]`."""
    low, high = SETTING_LIMITS[name]
    for value in values:
        if value is not None and not low <= value <= high:
            message = f"`{name}` cannot be {value:g}. Give {low} to {high}."
            raise _make_setting_error(message, name)


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise _make_setting_error(f"`{name}` cannot be {value!r}. Give {', '.join(choices)}.", name)


def _make_setting_error(message: str, *parameters: str) -> InputError:
    return InputError(message, code="invalid_plan_setting", parameters=parameters)


@dataclass(frozen=True)
class SleeveSettings:
    """The bougie's size, and the staple line's distances from the pylorus and the GEJ's rim.

    `wall_mm` is the wall's thickness, and `slack_mm` the lumen's diameter less the bougie's.
    `widening_mm` adds to the diameter at the upper, middle and lower level of the tube.
    Raises InputError for a value outside `SETTING_LIMITS`.
    """

    PARAMETER_NAME: ClassVar[str] = "SleeveSettings"

    bougie_fr: float = 36.0
    pylorus_mm: float = 50.0
    gej_mm: float = 10.0
    wall_mm: float = 3.0
    slack_mm: float = 2.0
    widening_mm: tuple[float, ...] = (0.0, 0.0, 0.0)

    def __post_init__(self) -> None:
        object.__setattr__(self, "widening_mm", tuple(self.widening_mm))
        for name in ("bougie_fr", "pylorus_mm", "gej_mm", "wall_mm", "slack_mm"):
            check_setting_limits(name, getattr(self, name))
        check_setting_limits("widening_mm", *self.widening_mm)
        if len(self.widening_mm) != 3:
            message = f"`widening_mm` has {len(self.widening_mm)} values. Give 3."
            raise _make_setting_error(message, "widening_mm")

    @property
    def tube_diameter_mm(self) -> float:
        """The outer diameter of the tube, before any widening."""
        return self.bougie_fr / 3 + self.slack_mm + 2 * self.wall_mm

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Read the stored form. Raises KeyError if a key of `to_dict` is missing."""
        return cls(
            bougie_fr=document["bougie_fr"],
            pylorus_mm=document["pylorus_mm"],
            gej_mm=document["gej_mm"],
            wall_mm=document["wall_mm"],
            slack_mm=document["slack_mm"],
            widening_mm=document["widening_mm"],
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, whose keys must not change."""
        return {
            "bougie_fr": self.bougie_fr,
            "pylorus_mm": self.pylorus_mm,
            "gej_mm": self.gej_mm,
            "wall_mm": self.wall_mm,
            "slack_mm": self.slack_mm,
            "widening_mm": list(self.widening_mm),
        }


@dataclass(frozen=True)
class BypassSettings:
    """A pouch by its length below the GEJ and its outer width, or by its volume.

    With `volume_ml`, the dimensions that are None are solved for; without it they take the
    defaults of `bypass_type`. Raises InputError for an invalid value, or if all three are given.
    """

    PARAMETER_NAME: ClassVar[str] = "BypassSettings"

    bypass_type: str = "roux-en-y"
    length_mm: float | None = None
    width_mm: float | None = None
    volume_ml: float | None = None
    gej_mm: float = 10.0

    def __post_init__(self) -> None:
        _check_choice("bypass_type", self.bypass_type, BYPASS_TYPES)
        for name in ("length_mm", "width_mm", "volume_ml", "gej_mm"):
            check_setting_limits(name, getattr(self, name))
        if None not in (self.length_mm, self.width_mm, self.volume_ml):
            message = "`length_mm` and `width_mm` determine `volume_ml`. Give at most two of them."
            raise _make_setting_error(message, "length_mm", "width_mm", "volume_ml")

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Read the stored form. Raises KeyError if a key of `to_dict` is missing."""
        return cls(
            bypass_type=document["type"],
            length_mm=document["length_mm"],
            width_mm=document["width_mm"],
            volume_ml=document["volume_ml"],
            gej_mm=document["gej_mm"],
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, whose keys must not change."""
        return {
            "type": self.bypass_type,
            "length_mm": self.length_mm,
            "width_mm": self.width_mm,
            "volume_ml": self.volume_ml,
            "gej_mm": self.gej_mm,
        }


@dataclass(frozen=True)
class GastrectomySettings:
    """The extent of a gastrectomy, and the margin along the wall from the tumour's edge.

    `line_fractions` fixes the resection line, by where it crosses the lesser and the greater
    curvature: from 0 at the GEJ to 1 at the pylorus. Raises InputError for an invalid value.
    """

    PARAMETER_NAME: ClassVar[str] = "GastrectomySettings"

    extent: str = "auto"
    margin_mm: float = 50.0
    line_fractions: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        _check_choice("extent", self.extent, GASTRECTOMY_EXTENTS)
        check_setting_limits("margin_mm", self.margin_mm)
        if self.line_fractions is None:
            return
        object.__setattr__(self, "line_fractions", tuple(self.line_fractions))
        check_setting_limits("line_fractions", *self.line_fractions)
        if len(self.line_fractions) != 2 or self.extent not in ("distal", "proximal"):
            message = "`line_fractions` takes 2 values, and the `extent` distal or proximal."
            raise _make_setting_error(message, "line_fractions", "extent")

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Read the stored form. Raises KeyError if a key of `to_dict` is missing."""
        return cls(
            extent=document["extent"],
            margin_mm=document["margin_mm"],
            line_fractions=document["line_fractions"],
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, whose keys must not change."""
        return {
            "extent": self.extent,
            "margin_mm": self.margin_mm,
            "line_fractions": self.line_fractions and list(self.line_fractions),
        }


PlanSettings = SleeveSettings | BypassSettings | GastrectomySettings


def clip_to_limits(name: str, value: float) -> float:
    """Return `value` within `SETTING_LIMITS[name]`, rounded to two decimals."""
    low, high = SETTING_LIMITS[name]
    return round(float(min(max(value, low), high)), 2)
