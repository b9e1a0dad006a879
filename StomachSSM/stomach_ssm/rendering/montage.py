"""Standard views of a stomach, and grids of captioned images."""

import io
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..core.arrays import FloatArray, cross_rows, normalize_rows
from ..core.landmarks import Landmarks
from ..geometry.surface import Surface
from ..measurement.dimensions import CURVATURE_NAMES
from ..model.anatomy import Anatomy
from .rasterizer import VIEW_AXES, Camera, render_surface

_CAPTION_HEIGHT_PX = 20
_HEADING_HEIGHT_PX = 40


def make_upright_camera(surface: Surface, anatomy: Anatomy, width_px: int) -> Camera:
    """Return a camera perpendicular to the plane of both curvatures, with the fundus up."""
    greater, lesser = (anatomy.curves[name].on(surface.vertices) for name in CURVATURE_NAMES)
    outline = np.vstack([lesser, greater[::-1]])
    area_vector = cross_rows(outline, np.roll(outline, -1, axis=0)).sum(axis=0, keepdims=True)
    normal = normalize_rows(area_vector)[0]
    landmarks = anatomy.get_landmark_positions(surface.vertices)
    upper_sum = landmarks["GEJ"] + landmarks["Fundus"]
    lower_sum = landmarks["Incisura"] + landmarks["GreaterCurvature"]
    right = normalize_rows(np.cross(upper_sum - lower_sum, normal)[None])[0]
    axes: FloatArray = np.array([right, np.cross(normal, right), normal])
    view_points = surface.vertices @ axes.T
    low, high = view_points.min(axis=0), view_points.max(axis=0)
    return Camera(axes, (low + high) / 2 @ axes, 1.1 * float((high - low)[:2].max()), width_px)


def render_montage(
    sections: Sequence[tuple[str, Sequence[tuple[Image.Image, str]]]], column_count: int
) -> bytes:
    """Return a PNG of `sections`, each a heading and a sequence of (image, caption) pairs.

    All images must be square and of one size.
    """
    tile_width = sections[0][1][0][0].width
    tile_height = tile_width + _CAPTION_HEIGHT_PX
    row_counts = [math.ceil(len(tiles) / column_count) for _, tiles in sections]
    total_height = sum(row_counts) * tile_height + _HEADING_HEIGHT_PX * len(sections)
    montage = Image.new("RGB", (column_count * tile_width, total_height), "white")
    heading_font, caption_font = ImageFont.load_default(17), ImageFont.load_default(12)
    draw, top = ImageDraw.Draw(montage), 0
    for (heading, tiles), row_count in zip(sections, row_counts, strict=True):
        draw.text((8, top + 12), heading, "black", heading_font)
        top += _HEADING_HEIGHT_PX
        for index, (image, caption) in enumerate(tiles):
            row, column = divmod(index, column_count)
            x, y = column * tile_width, top + row * tile_height
            montage.paste(image, (x, y))
            draw.text((x + tile_width / 2, y + tile_width), caption, "dimgray", caption_font, "ma")
        top += row_count * tile_height
    return encode_png(montage)


def encode_png(image: Image.Image) -> bytes:
    """Encode `image` as a PNG, with the fastest compression level."""
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def render_standard_views(
    surface: Surface, colors: FloatArray, landmarks: Landmarks | None = None, width_px: int = 360
) -> dict[str, Image.Image]:
    """Render each of `VIEW_AXES` at one scale. `colors` are as for `render_surface`."""
    return {
        view: render_surface(
            surface, colors, Camera.from_points(surface.vertices, view, width_px), landmarks
        )
        for view in VIEW_AXES
    }
