"""The result of a build: the model and the cohort that it was trained on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..core.errors import InputError
from ..core.landmarks import LANDMARK_LABELS
from ..model.shape_model import ShapeModel
from .cohort import Cohort


@dataclass(frozen=True, eq=False)
class BuildResult:
    """A trained model, and its screened cohort unless it was trained on synthetic shapes only."""

    model: ShapeModel
    cohort: Cohort | None

    def make_annotated_model(self, notice: str = "", population: str | None = None) -> ShapeModel:
        """Return the model with `notice` and `population` in its provenance.

        The notice of the base model or template is retained, since its terms still apply.
        """
        provenance = dict(self.model.provenance)
        inherited = provenance.get("notice") or provenance.get("template", {}).get("notice", "")
        if inherited not in notice:
            notice = f"{inherited} {notice}".strip()
        if notice:
            provenance["notice"] = notice
        if population:
            provenance["population"] = population
        return replace(self.model, provenance=provenance)

    def format_summary(self, format_error: Callable[[InputError], str] = str) -> list[str]:
        """Return lines for the user on the data that was used and excluded."""
        provenance, lines = self.model.provenance, []
        if self.cohort:
            cases = self.cohort.cases
            lines += [
                f"Left out {excluded.name}: {format_error(excluded.to_error())}"
                for excluded in self.cohort.excluded_cases
            ]
            sources = Counter(case.landmark_source for case in cases)
            landmark_counts = Counter(label for case in cases for label in case.landmarks)
            lines += [
                f"Used {len(cases)} scans: {sources['file']} with a landmarks file, "
                f"{sources['contacts']} with organ contacts, {sources['none']} with no landmarks.",
                "Scans with each landmark: "
                + ", ".join(f"{label} {landmark_counts[label]}" for label in LANDMARK_LABELS),
            ]
        if extension := provenance.get("extends"):
            lines.append(f"They weigh {extension['weight']:.1%} of the extended model.")
        elif count := provenance.get("synthetic_shapes"):
            synthetic_weight = 1 - provenance["real_weight"]
            lines.append(
                f"Used {count:,} synthetic shapes, which weigh {synthetic_weight:.0%} of the model."
            )
        return lines
