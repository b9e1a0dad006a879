"""Distal, proximal and total gastrectomy for a tumour."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ..core.arrays import FloatArray, compute_row_norms
from ..core.errors import InputError
from ..core.findings import Finding
from ..fitting.subject import Subject
from .plan import Plan, Planner, measure_staple_line
from .resection import StomachSolid
from .settings import GastrectomySettings
from .transection import Transection
from .tumor import Tumor, TumorLocation
from .wall_coordinates import GEJ_RADIUS_MM, PYLORUS_RADIUS_MM

# A resection line crosses the curvatures at least this far from their ends.
_END_CLEARANCE_MM = 15.0
# The line aims this much beyond the margin, to cover the error of the graph's distances.
_MARGIN_RESERVE = 1.015
_CANDIDATE_COUNT = 40
# A smaller remnant is flagged, and is not chosen automatically.
_MIN_REMNANT_SHARE = 0.1
_OPENING_NAMES = {"proximal": ("GEJ", "oesophagus"), "distal": ("pylorus", "duodenum")}


class GastrectomyPlanner(Planner):
    """Plans resections of `tumor`. Raises InputError as `Planner` and `TumorLocation` do."""

    def __init__(self, subject: Subject, tumor: Tumor | None = None) -> None:
        super().__init__(subject)
        self._solid = StomachSolid(subject.surface)
        self._location = tumor and TumorLocation.from_tumor(tumor, self.wall)

    def set_tumor(self, tumor: Tumor) -> None:
        """Plan for `tumor` from now on. Raises InputError if it is not at the wall."""
        self._location = None
        self._location = TumorLocation.from_tumor(tumor, self.wall)

    @property
    def _tumor(self) -> TumorLocation:
        if not self._location:
            raise InputError("A gastrectomy needs a tumour. Give one.", code="no_tumour")
        return self._location

    def plan(self, settings: GastrectomySettings | None = None) -> Plan:
        """Return the resection. If its line misses the margin, the verdict is `failed`.

        Raises InputError if `line_fractions` do not separate the GEJ from the pylorus.
        """
        settings = settings or GastrectomySettings()
        extent = settings.extent
        if extent == "auto":
            extent = "proximal" if self._tumor.measurements["tumour_third"] == "upper" else "distal"
        if extent == "total":
            return self._plan_total(settings)
        if settings.line_fractions:
            cut = Transection(self.wall, self._clip_fractions(*settings.line_fractions))
        else:
            cut = self._find_cut(extent, settings.margin_mm)
        if settings.extent == "auto" and self._measure_margin(cut, extent) < settings.margin_mm:
            return self._plan_total(settings)
        if not cut.is_separating:
            raise InputError(
                f"The line at `line_fractions` {cut.fractions[0]:.2f} and {cut.fractions[1]:.2f} "
                "does not pass between the GEJ and the pylorus. Give values closer to each other.",
                code="invalid_resection_line",
                parameters=("line_fractions",),
            )
        plan = self._plan_partial(settings, extent, cut)
        if settings.extent == "auto" and plan.measurements["remnant_share"] < _MIN_REMNANT_SHARE:
            return self._plan_total(settings)
        return plan

    def move_handle(self, plan: Plan, name: str, point: FloatArray) -> GastrectomySettings:
        """Return the settings that bring the handle `name` of `plan` closest to `point`."""
        assert isinstance(plan.settings, GastrectomySettings)
        points = {**plan.handles, name: point}
        fractions = tuple(
            round(float(compute_row_norms(curve - points[key]).argmin() / (len(curve) - 1)), 4)
            for key, curve in (("lesser", self.wall.lesser), ("greater", self.wall.greater))
        )
        if not Transection(self.wall, self._clip_fractions(*fractions)).is_separating:
            return plan.settings
        return replace(plan.settings, extent=plan.measurements["extent"], line_fractions=fractions)

    def _clip_fractions(self, *fractions: float) -> tuple[float, ...]:
        point_counts = np.array([len(self.wall.lesser), len(self.wall.greater)])
        limits = _END_CLEARANCE_MM / self.wall.lesser_length_mm * point_counts[0] / point_counts
        return tuple(np.clip(fractions, limits, 1 - limits).tolist())

    @cached_property
    def _candidates(self) -> list[Transection]:
        """The cuts at equal fractions of both curvatures, from proximal to distal."""
        fractions = np.linspace(0, 1, _CANDIDATE_COUNT)
        cuts = [Transection(self.wall, self._clip_fractions(f, f)) for f in fractions]
        return [cut for cut in cuts if cut.is_separating]

    def _measure_margin(self, cut: Transection, extent: str) -> float:
        """Return the distance in mm from tumour to line; negative if it is not resected whole."""
        distances_mm = self._tumor.distances_mm
        margin_mm = cut.compute_min_on_line(distances_mm)
        is_kept = (cut.distal_depths_mm > 0) == (extent == "proximal")
        is_left = distances_mm[is_kept].min(initial=np.inf) <= max(float(distances_mm.min()), 0.0)
        return -abs(margin_mm) if is_left else margin_mm

    def _find_cut(self, extent: str, margin_mm: float) -> Transection:
        """Return the cut that meets the margin with the largest remnant, or else the farthest."""
        cuts = self._candidates[:: -1 if extent == "distal" else 1]
        margins_mm = np.array([self._measure_margin(cut, extent) for cut in cuts])
        target_mm = margin_mm * _MARGIN_RESERVE
        if margins_mm.max() < target_mm:
            return cuts[margins_mm.argmax()]
        index = int(np.argmax(margins_mm >= target_mm))
        inner, outer = cuts[max(index - 1, 0)], cuts[index]
        for _ in range(3):
            middle = Transection(self.wall, tuple(np.add(inner.fractions, outer.fractions) / 2))
            if middle.is_separating and self._measure_margin(middle, extent) >= target_mm:
                outer = middle
            else:
                inner = middle
        return outer

    def _plan_partial(self, settings: GastrectomySettings, extent: str, cut: Transection) -> Plan:
        sign = 1 if extent == "proximal" else -1
        kept_depths_mm, field_mm = (
            sign * cut.distal_depths_mm,
            cut.compute_distal_field(self._solid),
        )
        remnant = self._solid.extract_part(sign * field_mm)
        line = self.wall.extract_line(kept_depths_mm)
        margin_mm = self._measure_margin(cut, extent)
        line_side = "distal" if extent == "proximal" else "proximal"
        margins_mm = {**self._measure_opening_margins(), line_side: max(margin_mm, 0.0)}
        measurements = {
            **self._collect_measurements(extent, margins_mm, remnant.volume_ml),
            "is_margin_met": bool(margin_mm >= settings.margin_mm),
            **measure_staple_line(line),
        }
        return Plan(
            operation="gastrectomy",
            settings=settings,
            wall=self.wall,
            kept_depths_mm=kept_depths_mm,
            staple_lines={"staple_line": line},
            preview=remnant,
            build_resected=partial(self._solid.extract_part, -sign * field_mm),
            measurements=measurements,
            findings=self._collect_findings(
                *_check_line_margin(settings, extent, margin_mm),
                *_check_opening_margin(settings, extent, margins_mm[extent]),
                *_check_remnant_share(remnant.volume_ml / self.wall.surface.volume_ml),
            ),
            handles=dict(zip(("lesser", "greater"), cut.endpoints, strict=True)),
            tumor_distances_mm=self._tumor.distances_mm,
        )

    def _plan_total(self, settings: GastrectomySettings) -> Plan:
        wall, margins_mm = self.wall, self._measure_opening_margins()
        depths_mm = {
            "oesophageal_line": GEJ_RADIUS_MM - wall.gej_distances_mm,
            "duodenal_line": PYLORUS_RADIUS_MM - wall.pylorus_distances_mm,
        }
        findings = [
            finding
            for side, margin_mm in margins_mm.items()
            for finding in _check_opening_margin(settings, side, margin_mm)
        ]
        return Plan(
            operation="gastrectomy",
            settings=settings,
            wall=wall,
            kept_depths_mm=np.maximum(*depths_mm.values()),
            staple_lines={name: wall.extract_line(values) for name, values in depths_mm.items()},
            preview=None,
            build_resected=partial(self._solid.extract_part, self._solid.depths_mm),
            measurements={
                **self._collect_measurements("total", margins_mm, 0.0),
                "is_margin_met": not findings,
            },
            findings=self._collect_findings(*findings),
            tumor_distances_mm=self._tumor.distances_mm,
        )

    def _measure_opening_margins(self) -> dict[str, float]:
        return {
            "proximal": max(self._tumor.measurements["tumour_to_gej_mm"] - GEJ_RADIUS_MM, 0.0),
            "distal": max(
                self._tumor.measurements["tumour_to_pylorus_mm"] - PYLORUS_RADIUS_MM, 0.0
            ),
        }

    def _collect_measurements(
        self, extent: str, margins_mm: dict[str, float], remnant_ml: float
    ) -> dict[str, object]:
        volume_ml = self.wall.surface.volume_ml
        return {
            "extent": extent,
            **self._tumor.measurements,
            **{f"{side}_margin_mm": margin_mm for side, margin_mm in margins_mm.items()},
            "remnant_ml": remnant_ml,
            "remnant_share": remnant_ml / volume_ml,
            "resected_ml": volume_ml - remnant_ml,
        }


def _check_remnant_share(share: float) -> Iterator[Finding]:
    if share < _MIN_REMNANT_SHARE:
        message = f"The remnant is only {share:.0%} of the stomach. Compare a total gastrectomy."
        yield Finding("small_remnant", "check", message)


def _check_line_margin(
    settings: GastrectomySettings, extent: str, margin_mm: float
) -> Iterator[Finding]:
    if margin_mm >= settings.margin_mm:
        return
    result = (
        f"clears the tumour by {int(margin_mm)} mm" if margin_mm > 0 else "leaves tumour behind"
    )
    message = (
        f"The margin of {settings.margin_mm:g} mm is not met: the resection line {result}. "
        "Move the line away from the tumour."
        if settings.line_fractions
        else f"The margin of {settings.margin_mm:g} mm cannot be met by a {extent} gastrectomy: "
        f"the farthest resection line {result}. Plan another extent."
    )
    yield Finding("margin_not_met", "failed", message)


def _check_opening_margin(
    settings: GastrectomySettings, side: str, margin_mm: float
) -> Iterator[Finding]:
    if margin_mm < settings.margin_mm:
        opening, organ = _OPENING_NAMES[side]
        message = (
            f"The {side} margin of {settings.margin_mm:g} mm cannot be met on the stomach: the "
            f"tumour is {int(margin_mm)} mm from the rim of the {opening}. The rest would lie in "
            f"the {organ}, which the plan does not include."
        )
        yield Finding("margin_beyond_stomach", "check", message)
