"""The result of a cohort analysis, and its tables."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..core.arrays import BoolArray, FloatArray, IntArray
from ..core.findings import Finding
from ..geometry.surface import Surface
from .design import Design
from .measurement_tests import TermTest
from .settings import AnalysisSettings
from .shape_tests import AlignedShapes, EffectMap, ShapePrediction, predict_shapes
from .strata import Stratum

_MAX_GROUP_COUNT = 8


@dataclass(frozen=True, eq=False)
class Analysis:
    """The tests of the N cases in `case_names`. `exclusions` has the reason for each other case.

    `subject_indices` and each of `measurements` are (N,). `effect_maps` are by term.
    """

    settings: AnalysisSettings
    design: Design
    case_names: list[str]
    subject_indices: IntArray
    exclusions: dict[str, str]
    measurements: dict[str, FloatArray]
    shapes: AlignedShapes
    strata: list[Stratum]
    tests: list[TermTest]
    effect_maps: dict[str, EffectMap]
    findings: tuple[Finding, ...]
    model_digest: str

    @property
    def mean_surface(self) -> Surface:
        """The mean of the aligned surfaces, on which the effect maps lie."""
        return self.shapes.mean

    @cached_property
    def predictions(self) -> dict[str, ShapePrediction]:
        """The predicted shapes along each column of the formula."""
        return predict_shapes(self.design, self.strata, self.shapes)

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The rows of tests.csv: one for each outcome and term."""
        return [test.to_dict() for test in self.tests]

    @property
    def contrast_rows(self) -> list[dict[str, Any]]:
        """The rows of contrasts.csv: one for each measurement and contrast of a term."""
        return [
            {"outcome": test.outcome, "term": test.term.name, **contrast.to_dict()}
            for test in self.tests
            for contrast in test.contrasts
        ]

    @property
    def case_rows(self) -> list[dict[str, Any]]:
        """The rows of case_usage.csv: every case, with the reason if it was not used."""
        reasons = {**dict.fromkeys(self.case_names, ""), **self.exclusions}
        return [
            {"case": name, "used": "no" if reason else "yes", "reason": reason}
            for name, reason in reasons.items()
        ]

    @property
    def group_masks(self) -> dict[str, BoolArray]:
        """The (N,) masks of all cases, and of each level of the first categorical covariate."""
        masks = {"All": np.ones(len(self.case_names), bool)}
        for covariate in self.design.covariates.values():
            if 0 < len(covariate.levels) <= _MAX_GROUP_COUNT:
                return masks | {
                    f"{covariate.name}: {level}": covariate.values == index
                    for index, level in enumerate(covariate.levels)
                }
        return masks

    @property
    def cohort_rows(self) -> list[dict[str, Any]]:
        """The rows of cohort.csv: for each group, a level's count, or a variable's mean and SD."""
        variables = [
            *(
                (entry.name, entry.values, entry.levels)
                for entry in self.design.covariates.values()
            ),
            *((name, values, ()) for name, values in self.measurements.items()),
        ]
        masks, rows = self.group_masks, []
        for name, values, levels in variables:
            for index, level in enumerate(levels or [""]):
                for group, mask in masks.items():
                    selected = values[mask & (values == index)] if levels else values[mask]
                    row = {"variable": name, "level": level, "subset": group, "n": len(selected)}
                    mean = None if levels else float(selected.mean())
                    sd = None if levels or len(selected) < 2 else float(selected.std(ddof=1))
                    rows.append({**row, "mean": mean, "sd": sd})
        return rows
