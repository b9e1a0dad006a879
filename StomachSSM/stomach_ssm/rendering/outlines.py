"""Views of a surface with the outline of a region."""

import numpy as np
from PIL import Image
from scipy.ndimage import binary_dilation, binary_erosion

from ..core.arrays import FloatArray
from ..geometry.surface import Surface
from .montage import render_standard_views

_OUTLINE_COLOR = (20, 20, 20)
_PIXELS_PER_OUTLINE_WIDTH = 400
_DOT_SPACING = 12


def render_outlined_views(
    surface: Surface, colors: FloatArray, field: FloatArray, width_px: int
) -> dict[str, Image.Image]:
    """Render the standard views, and outline where the (V,) `field`, from -1 to 1, is positive."""
    views = render_standard_views(surface, colors, None, width_px)
    if not (field > 0).any():
        return views
    # Shading scales all channels alike, so their difference keeps the interpolated field's sign.
    field_colors = 128 + np.outer(field.clip(-1, 1), [127, 0, -127])
    radius = max(round(width_px / _PIXELS_PER_OUTLINE_WIDTH), 1)
    for view, field_image in render_standard_views(surface, field_colors, None, width_px).items():
        channels = np.asarray(field_image)
        is_inside = channels[..., 0] > channels[..., 2]
        is_outline = binary_dilation(is_inside, iterations=radius)
        is_outline &= ~binary_erosion(is_inside, iterations=radius)
        # Dots show which side of the outline is the region.
        dots = np.zeros_like(is_inside)
        dots[:: _DOT_SPACING * radius, :: _DOT_SPACING * radius] = True
        is_outline |= binary_dilation(dots & is_inside, iterations=radius)
        views[view].paste(_OUTLINE_COLOR, mask=Image.fromarray(is_outline))
    return views
