"""An orthographic triangle rasterizer that needs no display and no GPU."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image, ImageDraw

from ..core.arrays import FloatArray, normalize_rows
from ..core.landmarks import LANDMARK_COLORS, Landmarks
from ..geometry.surface import Surface

# The rows are RAS directions: the image's right, its up, and toward the viewer.
VIEW_AXES = {
    "front": np.array([[-1.0, 0, 0], [0, 0, 1], [0, 1, 0]]),
    "back": np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]]),
    "above": np.array([[-1.0, 0, 0], [0, -1, 0], [0, 0, 1]]),
}
# In this view, a supine stomach is most similar to an anatomical illustration.
ANTEROSUPERIOR_VIEW_AXES = np.array([[-1.0, 0, 0], [0, -0.893, 0.45], [0, 0.45, 0.893]])
_LIGHT_DIRECTION = np.array([-0.3, 0.45, 0.84])
_SUPERSAMPLING_FACTOR = 2
# A landmark is occluded if it lies more than this distance behind the visible surface.
_OCCLUSION_TOLERANCE_MM = 8


@dataclass(frozen=True, eq=False)
class Camera:
    """An orthographic view of a square around `center`, with (3, 3) `axes` as in `VIEW_AXES`."""

    axes: FloatArray
    center: FloatArray
    width_mm: float
    width_px: int

    @classmethod
    def from_points(cls, points: FloatArray, view: str, width_px: int = 420) -> Self:
        """Frame (N, 3) `points`, at the same scale for each `view` in `VIEW_AXES`."""
        low, high = points.min(axis=0), points.max(axis=0)
        return cls(VIEW_AXES[view], (low + high) / 2, 1.12 * float((high - low).max()), width_px)

    def project_points(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return (N, 2) positions in supersampled pixels, and (N,) z in mm toward the viewer."""
        view_points = (points - self.center) @ self.axes.T
        normalized_xy = view_points[:, :2] * [1, -1] / self.width_mm + 0.5
        return normalized_xy * self.width_px * _SUPERSAMPLING_FACTOR, view_points[:, 2]


def render_surface(
    surface: Surface, colors: FloatArray, camera: Camera, landmarks: Landmarks | None = None
) -> Image.Image:
    """Render a shaded `surface` with (3,) or (V, 3) RGB `colors` from 0 to 255.

    Visible `landmarks` are drawn as discs, and occluded ones as rings.
    """
    screen_points, z_mm = camera.project_points(surface.vertices)
    shading = 0.5 + 0.5 * np.clip(surface.normals @ camera.axes.T @ _LIGHT_DIRECTION, 0, 1)
    attributes = np.column_stack([colors * shading[:, None], z_mm])
    front_faces = surface.faces[normalize_rows(surface.area_vectors) @ camera.axes[2] > 1e-6]
    sorted_faces = front_faces[np.argsort(z_mm[front_faces].sum(axis=1))]
    width_px = camera.width_px * _SUPERSAMPLING_FACTOR
    pixels = _rasterize_triangles(screen_points[sorted_faces], attributes[sorted_faces], width_px)
    image = Image.fromarray(pixels[..., :3].astype(np.uint8))
    draw = ImageDraw.Draw(image)
    radius = max(width_px / 60, 12)
    for label, position in (landmarks or {}).items():
        ((x, y),), (landmark_z_mm,) = camera.project_points(position[None])
        column, row = np.clip([x, y], 0, width_px - 1).astype(int)
        bounds = (x - radius, y - radius, x + radius, y + radius)
        if pixels[row, column, 3] > landmark_z_mm + _OCCLUSION_TOLERANCE_MM:
            draw.ellipse(bounds, outline=LANDMARK_COLORS[label], width=round(radius / 3))
        else:
            draw.ellipse(bounds, LANDMARK_COLORS[label], outline="white", width=round(radius / 6))
    return image.reduce(_SUPERSAMPLING_FACTOR)


def _rasterize_triangles(corners: FloatArray, attributes: FloatArray, width_px: int) -> FloatArray:
    """Draw (F, 3, 2) triangles in order, and interpolate their (F, 3, 4) RGB and z values."""
    index_image = Image.new("I", (width_px, width_px), -1)
    draw = ImageDraw.Draw(index_image)
    for index, triangle in enumerate(corners.reshape(-1, 6).tolist()):
        draw.polygon(triangle, fill=index)
    index_buffer = np.asarray(index_image)
    rows, columns = np.nonzero(index_buffer >= 0)
    face_indices = index_buffer[rows, columns]
    homogeneous_corners = np.dstack([corners, np.ones(corners.shape[:2])])
    to_barycentric = np.linalg.inv(homogeneous_corners).astype(np.float32)
    centers = np.column_stack([columns + 0.5, rows + 0.5, np.ones(len(rows))]).astype(np.float32)
    # Clipped, since a pixel on an edge can have its center just outside the triangle.
    weights = np.einsum("ni,nij->nj", centers, to_barycentric.take(face_indices, 0)).clip(1e-6, 1)
    weights /= (weights @ np.ones(3, np.float32))[:, None]
    pixels = np.full((width_px, width_px, 4), [255, 255, 255, -np.inf], np.float32)
    pixels[rows, columns] = np.einsum(
        "ni,nij->nj", weights, attributes.astype(np.float32).take(face_indices, axis=0)
    )
    return pixels
