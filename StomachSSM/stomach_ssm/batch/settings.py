"""The settings that all cases of a batch share."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from ..core.errors import SetupError
from ..core.version import __version__
from ..fitting.pipeline import select_model_modes
from ..io.model_file import load_model_or_default
from ..model.shape_model import ShapeModel
from ..registration.settings import DEFAULT_SOLVER, Solver


@dataclass(frozen=True)
class BatchSettings:
    """Fit settings. They are pickled with every task, so they refer to the model by path."""

    model_path: Path | None
    model_digest: str
    component_count: int
    refine: bool = True
    solver: Solver = DEFAULT_SOLVER
    confirmed: bool = False
    operated: bool = False
    accept_proposals: bool = False
    enforce_landmarks: bool = False
    oesophagus_label: int | None = None
    duodenum_label: int | None = None
    liver_label: int | None = None
    method: str = "auto"
    acquisition: int | None = None

    @classmethod
    def from_options(
        cls, model_path: Path | None = None, components: int | None = None, **options: Any
    ) -> Self:
        """Build settings; `options` are the fields that have defaults.

        Raises InputError if the model is unusable or has too few modes.
        """
        model = load_model_or_default(model_path)
        return cls(
            model_path=model_path.absolute() if model_path else None,
            model_digest=model.digest,
            component_count=select_model_modes(model, components).component_count,
            **options,
        )

    @property
    def model(self) -> ShapeModel:
        """The model, read once per process. Raises SetupError if it differs from `model_digest`."""
        return _load_model(self.model_path, self.model_digest)

    @property
    def cache_key(self) -> list[object]:
        """The values that a result depends on, except `confirmed`, which is recorded per case."""
        return [
            __version__,
            self.model_digest,
            self.component_count,
            self.refine,
            self.solver.name,
            self.operated,
            self.accept_proposals,
            self.enforce_landmarks,
            self.oesophagus_label,
            self.duodenum_label,
            self.liver_label,
            self.method,
            self.acquisition,
        ]


@lru_cache(maxsize=1)
def _load_model(path: Path | None, digest: str) -> ShapeModel:
    model = load_model_or_default(path)
    if model.digest != digest:
        raise SetupError(
            "A worker's model differs from the one that the batch started with. Install the same "
            "stomach-ssm version on all workers, and do not modify the model file during a run.",
            code="worker_model_mismatch",
        )
    return model
