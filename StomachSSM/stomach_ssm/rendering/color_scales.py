"""Surface colors, and scales that map scalar values to colors."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import FloatArray
from ..geometry.polylines import interpolate_rows

REMNANT_COLOR, RESECTED_COLOR = (230, 120, 110), (205, 212, 225)

DEFAULT_CLIP_MM = 4.0

# Pale to dark blue, as in the paper. It is legible in grayscale and with color blindness.
SEQUENTIAL_COLORMAP = np.array(
    [[255, 250, 215], [175, 225, 180], [60, 180, 200], [35, 95, 175], [10, 25, 90]]
)
DIVERGING_COLORMAP = np.array([[30, 70, 170], [245, 245, 240], [180, 30, 35]])
SURFACE_COLOR = np.array([240.0, 185, 165])
# Observed, completed and not stomach. Blue and dark red also differ with color blindness.
SURFACE_STATUS_COLORS = np.array([[235.0, 220, 205], [70, 130, 230], [190, 30, 35]])


class ColorScale(NamedTuple):
    """A map from values to colors, from zero (or -`limit`, if signed) to `limit`."""

    limit: float = DEFAULT_CLIP_MM
    unit: str = "mm"
    is_signed: bool = False

    @property
    def colormap(self) -> np.ndarray:
        """The (N, 3) evenly spaced RGB control points. A signed scale is blue, white and red."""
        return DIVERGING_COLORMAP if self.is_signed else SEQUENTIAL_COLORMAP

    def compute_tick_values(self, count: int) -> FloatArray:
        """Return `count` evenly spaced values over the range of the scale."""
        return np.linspace(-self.limit if self.is_signed else 0, self.limit, count)

    def map_to_colors(self, values: FloatArray) -> FloatArray:
        """Return (N, 3) RGB colors from 0 to 255 for (N,) `values`, clamped to the range."""
        return interpolate_rows(values, self.compute_tick_values(len(self.colormap)), self.colormap)


DISTANCE_SCALE = ColorScale()
UNCERTAINTY_SCALE = ColorScale(8.0)
Z_SCORE_SCALE = ColorScale(3.0, "SD", is_signed=True)
