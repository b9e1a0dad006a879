"""The diameter of a tube along its length."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..core.arrays import FloatArray


@dataclass(frozen=True, eq=False)
class CalibreProfile:
    """(N,) `diameters_mm` of circles with the sections' areas, at `distances_mm` from the GEJ."""

    distances_mm: FloatArray
    diameters_mm: FloatArray

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Read the stored form. Raises KeyError if a key of `to_dict` is missing."""
        return cls(
            np.array(document["from_gej_mm"], float), np.array(document["diameter_mm"], float)
        )

    def to_dict(self) -> dict[str, list[float]]:
        """Return the stored form, whose keys must not change."""
        return {
            "from_gej_mm": self.distances_mm.round(2).tolist(),
            "diameter_mm": self.diameters_mm.round(2).tolist(),
        }
