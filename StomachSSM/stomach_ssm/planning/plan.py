"""The result of planning any operation, and what the planners share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.findings import Finding, Verdict, compute_verdict, sort_by_severity
from ..fitting.subject import Subject
from ..geometry.polylines import compute_polyline_length_mm
from ..geometry.self_intersections import smooth_defective_faces
from ..geometry.surface import Surface
from ..geometry.topology import MeshTopology
from ..measurement.calibre import CalibreProfile
from .settings import PlanSettings
from .tube import Tube
from .wall_coordinates import WallCoordinates

PLAN_DISCLAIMER = "This is geometry on the stomach as it was scanned. It predicts no outcome."
CARTRIDGE_LENGTH_MM = 60.0
# Two SD below the 1,310 ml of stomachs that were distended before a sleeve.
MIN_DISTENDED_VOLUME_ML = 700.0


@dataclass(frozen=True, eq=False)
class Plan:
    """A planned `operation`: "sleeve", "bypass" or "gastrectomy". Positions are RAS mm.

    `kept_depths_mm` is positive at the vertices of `wall.surface` that stay connected to the
    alimentary tract. `staple_lines` are closed loops on that surface. `handles` are the points
    that the planner's `move_handle` takes. `preview` is `remnant` before its check for
    self-intersections, which takes longer than planning does.
    """

    operation: str
    settings: PlanSettings
    wall: WallCoordinates
    kept_depths_mm: FloatArray
    staple_lines: dict[str, FloatArray]
    preview: Surface | None
    build_resected: Callable[[], Surface]
    measurements: dict[str, Any]
    findings: tuple[Finding, ...]
    handles: dict[str, FloatArray] = field(default_factory=dict)
    calibre: CalibreProfile | None = None
    bougie: Tube | None = None
    tumor_distances_mm: FloatArray | None = None

    @property
    def verdict(self) -> Verdict:
        """The worst severity among `findings`."""
        return compute_verdict(self.findings)

    @cached_property
    def remnant(self) -> Surface | None:
        """The closed sleeve, pouch or remnant. A total gastrectomy has none."""
        return self.preview and _remove_self_intersections(self.preview)

    @cached_property
    def resected(self) -> Surface:
        """The closed specimen, or the excluded stomach of a bypass."""
        return _remove_self_intersections(self.build_resected())


class Planner:
    """Computes once for a stomach what every plan on it shares.

    Raises InputError if the fit of `subject` has failed or is of an operated stomach.
    """

    def __init__(self, subject: Subject) -> None:
        if not subject.has_valid_anatomy:
            raise InputError(
                "A plan needs the anatomy of a whole stomach, and this fit has failed or looks "
                "operated on. Read its findings.",
                code="no_anatomy",
            )
        self.subject = subject
        self.wall = WallCoordinates(subject.surface, subject.anatomy)

    def _collect_findings(self, *findings: Finding) -> tuple[Finding, ...]:
        return sort_by_severity((*self.subject.findings, *findings))

    def _check_distension(self) -> Iterable[Finding]:
        if (volume_ml := self.wall.surface.volume_ml) < MIN_DISTENDED_VOLUME_ML:
            message = (
                f"At {volume_ml:.0f} ml the stomach is not distended, so these volumes are not "
                "those at surgery."
            )
            yield Finding("not_distended", "check", message)


def measure_staple_line(loop: FloatArray) -> dict[str, Any]:
    """Return the length and cartridge count of a closed `loop`, whose halves are joined."""
    length_mm = compute_polyline_length_mm(loop) / 2
    return {
        "staple_line_mm": length_mm,
        "cartridge_count": math.ceil(length_mm / CARTRIDGE_LENGTH_MM),
    }


def _remove_self_intersections(surface: Surface) -> Surface:
    return smooth_defective_faces(surface, MeshTopology(surface.faces))
