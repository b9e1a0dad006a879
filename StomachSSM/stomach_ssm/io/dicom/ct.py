"""Reading the voxels of a CT acquisition."""

from collections import defaultdict

import numpy as np
from scipy import ndimage

from .acquisitions import Acquisition, read_stored_frames

# Smaller offsets from the grid, in voxels, are rounding of the stated positions.
_MAX_ROUNDING_OFFSET = 0.2


def read_ct_voxels(acquisition: Acquisition) -> np.ndarray:
    """Return the (I, J, K) float32 voxels in HU on `acquisition.grid`.

    Uneven slices are interpolated linearly. Raises InputError if a slice is damaged.
    """
    grid, frames = acquisition.grid, acquisition.frames
    indices_by_path = defaultdict(list)
    for index, frame in enumerate(frames):
        indices_by_path[frame.path].append(index)
    offsets = grid.convert_to_indices(acquisition.origins)
    slices = np.empty((len(frames), *grid.shape[1::-1]), np.float32)
    for path, indices in indices_by_path.items():
        stored_frames = read_stored_frames(path)
        for index in indices:
            slope, intercept = np.float32(frames[index].rescale).tolist()
            slices[index] = stored_frames[frames[index].frame_index]
            slices[index] *= slope
            slices[index] += intercept
            if np.abs(offsets[index, :2]).max() > _MAX_ROUNDING_OFFSET:
                shift = offsets[index, 1::-1]
                slices[index] = ndimage.shift(slices[index], shift, order=1, mode="nearest")
    positions = offsets[:, 2]
    is_on_grid = np.abs(positions - np.rint(positions)) <= _MAX_ROUNDING_OFFSET
    if is_on_grid.all() and np.array_equal(np.rint(positions), np.arange(grid.shape[2])):
        return slices.T
    voxels = np.empty(grid.shape[::-1], np.float32)
    sources = np.interp(np.arange(grid.shape[2]), positions, np.arange(len(frames))).round(2)
    for target, source in zip(voxels, sources.tolist(), strict=True):
        lower, upper = slices[int(source)], slices[int(np.ceil(source))]
        target[:] = lower + source % 1 * (upper - lower)
    return voxels.T
