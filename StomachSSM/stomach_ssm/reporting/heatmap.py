"""Distance heatmaps of a fit."""

from PIL import Image

from ..core.arrays import FloatArray
from ..fitting.result import Fit
from ..rendering.color_scales import DISTANCE_SCALE
from ..rendering.montage import make_upright_camera
from ..rendering.rasterizer import render_surface

_UNOBSERVED_COLOR = (190, 190, 190)
_THUMBNAIL_WIDTH_PX = 120


def compute_distance_colors(fit: Fit) -> FloatArray:
    """Return the (V, 3) RGB heatmap of `fit.surface`. Unobserved vertices are gray."""
    distances_mm = fit.scan.surface.find_closest_points(fit.surface.vertices)[0]
    colors = DISTANCE_SCALE.map_to_colors(distances_mm)
    colors[~fit.compute_observed_mask(fit.surface.vertices)] = _UNOBSERVED_COLOR
    return colors


def render_thumbnail(fit: Fit) -> Image.Image:
    """Render the heatmap in the anatomical orientation, for the cohort report."""
    camera = make_upright_camera(fit.surface, fit.model.anatomy, _THUMBNAIL_WIDTH_PX)
    return render_surface(fit.surface, compute_distance_colors(fit), camera)
