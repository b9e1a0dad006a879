"""The settings of statistical analyses. The command's help imports them, so NumPy is not used."""

from dataclasses import dataclass
from typing import Any

from ..core.errors import InputError

DEFAULT_PERMUTATION_COUNT = 5000
MIN_PERMUTATION_COUNT, MAX_PERMUTATION_COUNT = 99, 1_000_000
SIGNIFICANCE_LEVEL = 0.05
SHAPE_OUTCOME = "shape"
# Besides these, an analysis writes figures that are named after its terms.
ANALYSIS_FILENAMES = (
    "tests.csv",
    "contrasts.csv",
    "cohort.csv",
    "case_usage.csv",
    "effects.vtp",
    "analysis.html",
    "analysis.json",
)


@dataclass(frozen=True)
class AnalysisSettings:
    """The options of `analyze`. Raises InputError if `permutation_count` is out of range."""

    subject_column: str | None = None
    remove_size: bool = False
    include_flagged: bool = False
    permutation_count: int = DEFAULT_PERMUTATION_COUNT
    seed: int = 0

    def __post_init__(self) -> None:
        if not MIN_PERMUTATION_COUNT <= self.permutation_count <= MAX_PERMUTATION_COUNT:
            raise InputError(
                f"The value {self.permutation_count:,} of `permutations` is out of range. Use "
                f"{MIN_PERMUTATION_COUNT} to {MAX_PERMUTATION_COUNT:,}.",
                code="permutation_count_out_of_range",
                parameters=("permutations",),
            )

    def to_dict(self) -> dict[str, Any]:
        """Return the `settings` of analysis.json."""
        return {
            "subject": self.subject_column,
            "remove_size": self.remove_size,
            "include_flagged": self.include_flagged,
            "permutations": self.permutation_count,
            "seed": self.seed,
        }
