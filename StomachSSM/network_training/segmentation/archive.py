"""The training archive: labelled CTs and label maps, cropped, quantized and compressed."""

import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from stomach_ssm.segmentation.network_format import SPACING_MM

# The FLARE numbering of 13 abdominal organs.
LIVER, SPLEEN, PANCREAS, OESOPHAGUS, STOMACH, DUODENUM = 1, 3, 4, 10, 11, 12
LABEL_COUNT = 14
# Steps of 8 HU in soft tissue and coarser ones elsewhere fit a scan into one byte per voxel.
HU_LEVELS = np.concatenate([[-1000], np.r_[-860:-160:70], np.r_[-160:240:8], np.r_[240:1000:40]])
_DETAIL_SPACING_MM = (2.0, 2.0, 2.5)
_DETAIL_MARGIN_MM = (110.0, 110.0, 40.0)


class Volume(NamedTuple):
    """Arrays on a grid with RAS axes. `image_hu` is None for a label map without a CT."""

    image_hu: np.ndarray | None
    labels: np.ndarray
    spacing_mm: np.ndarray


def write_archive(path: Path, ct_paths: Iterable[Path], label_map_paths: Iterable[Path]) -> None:
    """Write each NAME_ct.nii[.gz] with its NAME_labels.nii[.gz], and each label map, to `path`."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_LZMA) as archive:
        for key, volume in _prepare_volumes(ct_paths, label_map_paths):
            arrays = {"labels": volume.labels, "spacing_mm": volume.spacing_mm}
            if volume.image_hu is not None:
                thresholds = (HU_LEVELS[1:] + HU_LEVELS[:-1]) / 2
                arrays["levels"] = np.searchsorted(thresholds, volume.image_hu).astype(np.uint8)
            for name, array in arrays.items():
                with archive.open(f"{key}/{name}.npy", "w") as stream:
                    np.save(stream, np.ascontiguousarray(array))


def read_volumes(path: Path, group: str) -> dict[str, Volume]:
    """Return the volumes of `group` ("locator", "segmenter" or "donor") by case name."""
    volumes = {}
    with np.load(path) as archive:
        for key in archive.files:
            key_group, name, array_name = key.split("/")
            if (key_group, array_name) == (group, "labels"):
                levels = archive.get(f"{group}/{name}/levels")
                image_hu = None if levels is None else HU_LEVELS.astype(np.float32)[levels]
                spacing_mm = archive[f"{group}/{name}/spacing_mm"]
                volumes[name] = Volume(image_hu, archive[key], spacing_mm)
    return volumes


def _prepare_volumes(
    ct_paths: Iterable[Path], label_map_paths: Iterable[Path]
) -> Iterator[tuple[str, Volume]]:
    for path in ct_paths:
        name, suffix = path.name.rsplit("_ct", 1)
        labels, spacing_mm = _read_nifti(path.with_name(f"{name}_labels{suffix}"))
        volume = Volume(_read_nifti(path)[0].astype(np.float32), labels, spacing_mm)
        yield f"locator/{name}", _downsample_volume(volume, (SPACING_MM["locator"],) * 3)
        yield f"segmenter/{name}", _crop_volume(_downsample_volume(volume, _DETAIL_SPACING_MM))
    for path in label_map_paths:
        volume = _downsample_volume(Volume(None, *_read_nifti(path)), _DETAIL_SPACING_MM)
        yield f"donor/{path.name.split('.')[0]}", volume


def _read_nifti(path: Path) -> tuple[np.ndarray, np.ndarray]:
    import nibabel  # Only writing an archive needs it.

    image = nibabel.as_closest_canonical(nibabel.load(path))
    return np.asarray(image.dataobj), np.array(image.header.get_zooms()[:3], float)


def _downsample_volume(volume: Volume, minimum_spacing_mm: tuple[float, ...]) -> Volume:
    steps = np.maximum(minimum_spacing_mm / volume.spacing_mm, 1)
    shape = tuple(((np.array(volume.labels.shape) - 1) / steps).astype(int) + 1)
    labels = ndimage.affine_transform(volume.labels, steps, output_shape=shape, order=0)
    image_hu = volume.image_hu
    if image_hu is not None:
        image_hu = ndimage.gaussian_filter(image_hu, 0.3 * np.sqrt(steps**2 - 1))
        image_hu = ndimage.affine_transform(image_hu, steps, output_shape=shape, order=1)
    return Volume(image_hu, labels.astype(np.uint8), volume.spacing_mm * steps)


def _crop_volume(volume: Volume) -> Volume:
    assert volume.image_hu is not None
    indices, margins = np.argwhere(volume.labels == STOMACH), _DETAIL_MARGIN_MM / volume.spacing_mm
    starts = (indices.min(axis=0) - margins).clip(0).astype(int)
    box = tuple(map(slice, starts, (indices.max(axis=0) + margins + 1).astype(int)))
    return Volume(volume.image_hu[box], volume.labels[box], volume.spacing_mm)
