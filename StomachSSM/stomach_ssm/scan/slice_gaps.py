"""The ranges in which a series lacks slices, which matter only near the stomach."""

from dataclasses import dataclass, field

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError

_MIN_CLEARANCE_MM = 10.0


@dataclass(frozen=True, eq=False)
class SliceGaps:
    """The (N, 2) `ranges_mm` of the gaps along the (3,) RAS unit `normal` of the slices."""

    normal: FloatArray = field(default_factory=lambda: np.zeros(3))
    ranges_mm: FloatArray = field(default_factory=lambda: np.empty((0, 2)))

    def __bool__(self) -> bool:
        return bool(len(self.ranges_mm))

    def check_clearance(self, points: FloatArray) -> None:
        """Raise InputError if a gap is within or near the extent of (N, 3) RAS `points`."""
        heights_mm = np.reshape(points, (-1, 3)) @ self.normal
        for start_mm, stop_mm in self.ranges_mm if len(heights_mm) else ():
            clearance_mm = max(start_mm - heights_mm.max(), heights_mm.min() - stop_mm)
            if clearance_mm < _MIN_CLEARANCE_MM:
                raise InputError(
                    f"The CT series lacks its slices over {stop_mm - start_mm:.0f} mm, within "
                    f"{_MIN_CLEARANCE_MM:.0f} mm of the stomach. Export the complete series.",
                    code="slice_gap",
                )
