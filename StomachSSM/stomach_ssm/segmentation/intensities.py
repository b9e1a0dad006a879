"""Telling Hounsfield units from a scanner's stored values, and both from other images."""

import numpy as np

from ..core.errors import InputError
from ..core.findings import Finding

# The usual RescaleIntercept, which some converters fail to apply.
STORED_VALUE_OFFSET = 1024.0
STORED_VALUES_FINDING = Finding(
    "stored_values",
    "check",
    "The image holds the scanner's stored values, not Hounsfield units, so 1024 was subtracted. "
    "Check the segmentation, or convert the DICOM series again with its rescale intercept.",
)
_SAMPLE_COUNT = 500_000
_BODY_HU, _SOFT_TISSUE_HU, _FAT_HU = (-700, 4000), (-200, 300), (-200, -30)
_MIN_SOFT_TISSUE_FRACTION, _MIN_FAT_FRACTION, _MIN_WATER_FRACTION = 0.55, 0.01, 0.001


def find_intensity_offset(voxels: np.ndarray) -> float:
    """Return what to subtract from `voxels` (I, J, K) to get HU: 0 or `STORED_VALUE_OFFSET`.

    Raises InputError with code `not_hounsfield_units` if neither gives the histogram of a CT.
    """
    step = max(round((voxels.size / _SAMPLE_COUNT) ** (1 / 3)), 1)
    values = voxels[::step, ::step, ::step].astype(np.float32).ravel(order="K")
    values = values[np.isfinite(values)]
    for offset in (0.0, STORED_VALUE_OFFSET):
        if _has_ct_histogram(values - offset):
            return offset
    low, high = (values.min(), values.max()) if len(values) else (np.nan, np.nan)
    raise InputError(
        f"The image is not a CT in Hounsfield units: its values run from {low:.4g} to {high:.4g} "
        "without the peaks of fat and soft tissue. Use the original CT, not an MR image or a "
        "windowed or normalized copy.",
        code="not_hounsfield_units",
    )


def _has_ct_histogram(values_hu: np.ndarray) -> bool:
    def count_within(low: float, high: float) -> int:
        return int(np.count_nonzero((values_hu > low) & (values_hu < high)))

    body_count = max(count_within(*_BODY_HU), 1)
    return (
        count_within(*_SOFT_TISSUE_HU) > _MIN_SOFT_TISSUE_FRACTION * body_count
        and count_within(*_FAT_HU) > _MIN_FAT_FRACTION * body_count
        and count_within(10, 200) > _MIN_WATER_FRACTION * body_count
    )
