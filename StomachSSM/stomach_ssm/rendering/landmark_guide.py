"""Thumbnails that show the position of a landmark on the template."""

from dataclasses import replace

from PIL import Image

from ..model.shape_model import ShapeModel
from .color_scales import SURFACE_COLOR
from .rasterizer import ANTEROSUPERIOR_VIEW_AXES, Camera, render_surface


def render_landmark_guide(template: ShapeModel, label: str, width_px: int = 130) -> Image.Image:
    """Render a square image of `template` with the landmark `label` marked."""
    camera = replace(
        Camera.from_points(template.mean, "front", width_px), axes=ANTEROSUPERIOR_VIEW_AXES
    )
    # Moved toward the viewer: two landmarks lie on the silhouette, and would be drawn as occluded.
    position = template.anatomy.get_landmark_positions(template.mean)[label]
    landmarks = {label: position + camera.width_mm * camera.axes[2]}
    wider_camera = replace(camera, width_mm=1.15 * camera.width_mm)
    return render_surface(template.instance(), SURFACE_COLOR, wider_camera, landmarks)
