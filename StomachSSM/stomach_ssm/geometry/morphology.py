"""Binary morphology that reduces a 3D mask to one solid connected component."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from ..core.arrays import BoolArray, FloatArray, IntArray
from .voxels import Box, compute_bounding_box, translate_affine

# A larger box is split at its empty slices first, so that a distant voxel costs no memory.
_MAX_LABELED_VOXEL_COUNT = 20_000_000
# A larger enclosed region is the space between two limbs that touch, and not a tunnel.
_MAX_TUNNEL_VOLUME_FRACTION = 0.04
_ENVELOPE_CELL_COUNT = 24


def extract_largest_component(mask: BoolArray) -> tuple[Box, BoolArray, IntArray]:
    """Extract the largest connected component of a non-empty `mask`.

    Returns its bounding box, its mask within that box, and the voxel counts of all components in
    descending order.
    """
    voxel_counts, largest_count = [], 0
    for block in _split_at_empty_slices(mask, compute_bounding_box(mask)):
        labels = ndimage.label(mask[block])[0]
        block_counts = np.bincount(labels[mask[block]])[1:]
        voxel_counts.append(block_counts)
        if block_counts.max() > largest_count:
            largest_count, largest_block = int(block_counts.max()), block
            component = labels == block_counts.argmax() + 1
    inner_box = compute_bounding_box(component)
    sorted_counts = np.sort(np.concatenate(voxel_counts))[::-1]
    return _compose_boxes(largest_block, inner_box), component[inner_box], sorted_counts


def fill_cavities(mask: BoolArray) -> BoolArray:
    """Return `mask` with the background regions that it encloses filled."""
    # One labeling of the background is several times faster than binary_fill_holes.
    background_labels = ndimage.label(np.pad(~mask, 1, constant_values=True))[0]
    return (background_labels != background_labels[0, 0, 0])[1:-1, 1:-1, 1:-1]


def close_tunnels(mask: BoolArray) -> BoolArray:
    """Return `mask` with its tunnels closed, and the lumen of an open-ended tube filled.

    A tunnel is enclosed in the slices across it, and a lumen in the slices of at least two axes.
    """
    enclosure_counts = np.asarray(
        sum(_fill_slice_holes(mask, axis).astype(np.uint8) for axis in range(3))
    )
    solid = fill_cavities(mask | (enclosure_counts >= 2))
    tunnel_labels = ndimage.label((enclosure_counts > 0) & ~solid)[0]
    max_voxel_count = _MAX_TUNNEL_VOLUME_FRACTION * np.count_nonzero(solid)
    is_small = np.bincount(tunnel_labels.ravel()) < max_voxel_count
    return fill_cavities(solid | ((tunnel_labels > 0) & is_small[tunnel_labels]))


def compute_runs_per_line(mask: BoolArray) -> float:
    """Return the mean number of runs on the lines along the first axis that intersect `mask`."""
    run_count = np.count_nonzero(mask[1:] > mask[:-1]) + np.count_nonzero(mask[0])
    return float(run_count / np.count_nonzero(mask.any(axis=0)))


def compute_envelope(mask: BoolArray, affine: FloatArray) -> tuple[BoolArray, FloatArray]:
    """Return the cells of a coarse grid that contain a voxel of `mask`, and that grid's affine."""
    strides = np.ceil(np.array(mask.shape) / _ENVELOPE_CELL_COUNT).astype(int)
    for axis, stride in enumerate(strides):
        mask = np.logical_or.reduceat(mask, np.arange(0, mask.shape[axis], stride), axis)
    return mask, translate_affine(affine, list((strides - 1) / 2)) @ np.diag([*strides, 1])


def _fill_slice_holes(mask: BoolArray, axis: int) -> BoolArray:
    """Fill the 2D holes of each slice perpendicular to `axis`."""
    in_plane_structure = ndimage.generate_binary_structure(3, 1)
    np.moveaxis(in_plane_structure, axis, 0)[[0, 2]] = False
    labels = ndimage.label(np.pad(~mask, 1, constant_values=True), in_plane_structure)[0]
    exterior_labels = labels[tuple(slice(None) if i == axis else slice(1) for i in range(3))]
    return (labels != exterior_labels)[1:-1, 1:-1, 1:-1]


def _split_at_empty_slices(mask: BoolArray, box: Box) -> Iterator[Box]:
    """Yield boxes that cover `mask` within `box`, and that split no connected component."""
    if mask[box].size > _MAX_LABELED_VOXEL_COUNT:
        for axis in range(3):
            is_occupied = mask[box].any(axis=tuple({0, 1, 2} - {axis}))
            runs = ndimage.find_objects(ndimage.label(is_occupied)[0])
            if len(runs) > 1:
                for (run,) in runs:
                    spans = [slice(0, size) for size in mask[box].shape]
                    spans[axis] = run
                    slab = _compose_boxes(box, tuple(spans))
                    cropped_slab = _compose_boxes(slab, compute_bounding_box(mask[slab]))
                    yield from _split_at_empty_slices(mask, cropped_slab)
                return
    yield box


def _compose_boxes(outer_box: Box, inner_box: Box) -> Box:
    """Convert `inner_box`, which is relative to `outer_box`, to absolute indices."""
    return tuple(
        slice(outer.start + inner.start, outer.start + inner.stop)
        for outer, inner in zip(outer_box, inner_box, strict=True)
    )
