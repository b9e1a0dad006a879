"""The color scale and the views of a statistical effect on a mean surface."""

import numpy as np
from PIL import Image

from ..core.arrays import FloatArray
from ..geometry.surface import Surface
from ..rendering.color_scales import ColorScale
from ..rendering.outlines import render_outlined_views
from ..statistics.settings import SIGNIFICANCE_LEVEL

_SCALE_LIMITS_MM = (0.5, 1, 2, 3, 4, 6, 8, 12, 16, 24, 40, 80)


def make_effect_scale(values_mm: FloatArray, is_signed: bool = True) -> ColorScale:
    """Return a scale with a round limit at or above the 99th percentile of `values_mm`."""
    index = np.searchsorted(_SCALE_LIMITS_MM[:-1], np.percentile(np.abs(values_mm), 99))
    return ColorScale(_SCALE_LIMITS_MM[int(index)], is_signed=is_signed)


def compute_significance_field(p_values: FloatArray) -> FloatArray:
    """Return a (V,) field that is positive exactly where `p_values` are significant."""
    field = np.log10(SIGNIFICANCE_LEVEL / p_values)
    return np.where(
        p_values <= SIGNIFICANCE_LEVEL, np.maximum(field, 0.3), np.minimum(field, -0.05)
    )


def render_effect_views(
    surface: Surface, values_mm: FloatArray, p_values: FloatArray, scale: ColorScale, width_px: int
) -> dict[str, Image.Image]:
    """Render (V,) `values_mm` in a fit's three views, with the significant regions outlined."""
    colors = scale.map_to_colors(values_mm)
    return render_outlined_views(surface, colors, compute_significance_field(p_values), width_px)
