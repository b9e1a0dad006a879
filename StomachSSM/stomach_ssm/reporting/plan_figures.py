"""The pictures on a plan's page."""

from dataclasses import replace

import numpy as np
from PIL import Image, ImageChops, ImageDraw

from ..core.arrays import FloatArray
from ..geometry.polylines import compute_polyline_length_mm, resample_polyline
from ..geometry.surface import Surface
from ..planning.plan import Plan
from ..rendering.color_scales import REMNANT_COLOR, RESECTED_COLOR
from ..rendering.montage import make_upright_camera
from ..rendering.rasterizer import Camera, render_surface

BOUGIE_COLOR, STAPLE_LINE_COLOR, TUMOR_COLOR = (20, 130, 90), (25, 30, 60), (110, 30, 130)
_WIDTH_PX = 460
_DASH_MM = 2.0


def render_plan_views(plan: Plan) -> dict[str, dict[str, Image.Image]]:
    """Return, for the anterior and the posterior view, the whole stomach and the result."""
    wall = plan.wall
    anterior = make_upright_camera(wall.surface, wall.anatomy, _WIDTH_PX)
    anterior = replace(anterior, width_mm=1.05 * anterior.width_mm)
    posterior = replace(anterior, axes=anterior.axes * [[-1], [1], [-1]])
    bougie = plan.bougie.build_surface() if plan.bougie else None
    views = {}
    for name, camera in (("anterior", anterior), ("posterior", posterior)):
        views[name] = {"Before": _render_stomach(plan, bougie, camera)}
        if plan.remnant:
            parts = [plan.remnant, *[plan.resected] * (plan.operation == "bypass")]
            colors = np.repeat(
                [REMNANT_COLOR, RESECTED_COLOR][: len(parts)],
                [len(part.vertices) for part in parts],
                axis=0,
            )
            image = render_surface(Surface.from_parts(*parts), colors, camera)
            # The pouch can lie behind the excluded stomach.
            remnant_image = render_surface(plan.remnant, np.array(REMNANT_COLOR), camera)
            views[name]["After"] = _overlay_image(image, remnant_image, 0.6)
    return views


def _render_stomach(plan: Plan, bougie: Surface | None, camera: Camera) -> Image.Image:
    wall = plan.wall
    colors = _blend_colors(np.array(RESECTED_COLOR), REMNANT_COLOR, plan.kept_depths_mm)
    tumor_points = None
    if plan.tumor_distances_mm is not None:
        # The smallest tumour still colors its nearest vertex.
        depths_mm = max(float(plan.tumor_distances_mm.min()) + 1.5, 0.0) - plan.tumor_distances_mm
        colors = _blend_colors(colors, TUMOR_COLOR, depths_mm)
        tumor_points = wall.surface.vertices[depths_mm >= 0]
    image = render_surface(wall.surface, colors, camera, wall.landmarks)
    if bougie:
        image = _overlay_image(image, render_surface(bougie, np.array(BOUGIE_COLOR), camera), 0.5)
    # Drawn on the grid of `project_points`, which is finer than the image.
    canvas_px = round(2 * camera.project_points(camera.center[None])[0][0, 0])
    mask = Image.new("L", (canvas_px, canvas_px))
    draw = ImageDraw.Draw(mask)
    for loop in plan.staple_lines.values():
        points = resample_polyline(loop, round(compute_polyline_length_mm(loop) / _DASH_MM))
        normals = wall.graph.interpolate_values(wall.surface.normals, points)
        pixels = camera.project_points(points)[0]
        for index, is_visible in enumerate(normals[:-1] @ camera.axes[2] > 0):
            segment = pixels[index : index + 2].ravel().tolist()
            if is_visible or index % 2:
                draw.line(segment, 255 if is_visible else 130, 6 if is_visible else 3)
    if tumor_points is not None:
        # A ring shows the tumour from every side.
        pixels = camera.project_points(tumor_points)[0] * image.width / canvas_px
        center = (pixels.min(axis=0) + pixels.max(axis=0)) / 2
        radius_px = np.linalg.norm(pixels - center, axis=1).max() + 5
        bounds = [*(center - radius_px).tolist(), *(center + radius_px).tolist()]
        ImageDraw.Draw(image).ellipse(bounds, outline=TUMOR_COLOR, width=2)
    image.paste(STAPLE_LINE_COLOR, mask=mask.resize(image.size, Image.Resampling.BOX))
    return image


def _blend_colors(colors: FloatArray, inner: tuple[int, ...], depths_mm: FloatArray) -> FloatArray:
    weights = (0.5 + depths_mm / 3).clip(0, 1)[:, None]
    return colors + weights * (inner - colors)


def _overlay_image(image: Image.Image, overlay: Image.Image, opacity: float) -> Image.Image:
    """Blend the pixels of `overlay` that are not its white background into `image`."""
    darkness = ImageChops.invert(overlay.convert("L"))
    return Image.composite(overlay, image, darkness.point(lambda x: opacity * min(4 * x, 255)))
