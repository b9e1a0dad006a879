"""A picture of a mask's outline on axial, coronal and sagittal slices of its CT."""

import numpy as np
from PIL import Image
from scipy import ndimage

from ..geometry.voxels import compute_bounding_box, compute_box_affine
from ..rendering.montage import render_montage
from .volume import Volume

OUTLINE_COLOR = (255, 200, 0)
_PIXEL_COUNT, _MARGIN_MM = 320, 35.0
# Gas stays darker than fat, which a plain soft-tissue window would not show.
_WINDOW_HU, _WINDOW_GRAY = (-1000, -160, 260), (0, 35, 255)
_QUANTILES = (0.1, 0.37, 0.63, 0.9)
# The RAS directions of a picture's right and down, as radiologists view each plane.
_PLANES = {
    "Axial: patient's right on the left, anterior up": ((-1, 0, 0), (0, -1, 0), "S"),
    "Coronal: patient's right on the left, superior up": ((-1, 0, 0), (0, 0, -1), "A"),
    "Sagittal: anterior on the left, superior up": ((0, -1, 0), (0, 0, -1), "R"),
}


def render_outline(ct: Volume, mask: Volume) -> bytes:
    """Return a PNG of four slices per plane of `ct`, in HU, through the boolean `mask`."""
    box = compute_bounding_box(mask.values)
    cropped = Volume(mask.values[box].view(np.uint8), compute_box_affine(mask.affine, box))
    indices = np.argwhere(cropped.values)
    positions = cropped.to_positions(indices[:: 1 + len(indices) // 20_000])
    bounds_mm = cropped.bounds_mm
    pixel_mm = (np.ptp(bounds_mm, axis=0).max() + 2 * _MARGIN_MM) / _PIXEL_COUNT
    sections = []
    for heading, (right, down, axis_name) in _PLANES.items():
        axis, pictures = "RAS".index(axis_name), []
        for level_mm in np.quantile(positions[:, axis], _QUANTILES)[::-1]:
            affine = np.eye(4)
            affine[:3, :3] = pixel_mm * np.column_stack([down, right, np.eye(3)[axis]])
            affine[:3, 3] = bounds_mm.mean(axis=0) - affine[:3, :2].sum(axis=1) * _PIXEL_COUNT / 2
            affine[axis, 3] = level_mm
            pictures.append((_render_slice(ct, cropped, affine), f"{axis_name} {level_mm:.0f} mm"))
        sections.append((heading, pictures))
    return render_montage(sections, len(_QUANTILES))


def _render_slice(ct: Volume, mask: Volume, affine: np.ndarray) -> Image.Image:
    shape = (_PIXEL_COUNT, _PIXEL_COUNT, 1)
    image_hu, is_observed = ct.resample(shape, affine)
    gray = np.interp(image_hu, _WINDOW_HU, _WINDOW_GRAY) * is_observed
    pixels = gray.astype(np.uint8).repeat(3, axis=2)
    fractions, is_in_box = mask.resample(shape, affine)
    is_inside = ((fractions >= 0.5) & is_in_box)[..., 0]
    pixels[ndimage.binary_dilation(is_inside) & ~is_inside] = OUTLINE_COLOR
    return Image.fromarray(pixels)
