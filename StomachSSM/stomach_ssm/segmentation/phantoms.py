"""Synthetic CTs from label maps with FLARE's label numbers, with more variation than real CTs."""

import numpy as np
from scipy import ndimage

from ..core.arrays import BoolArray, FloatArray, IntArray
from .preprocessing import WINDOW_HU

PHANTOM_SPACING_MM = 2.0
STOMACH_LABEL = 11
_LIVER_LABEL, _SPLEEN_LABEL, _PANCREAS_LABEL, _OESOPHAGUS_LABEL, _DUODENUM_LABEL = 1, 3, 4, 10, 12
_GAS_HU = -1000.0
# By label: the HU without contrast, and the maximum enhancement.
_ORGAN_INTENSITIES_HU = {
    _LIVER_LABEL: (55, 90),
    2: (35, 190),
    _SPLEEN_LABEL: (45, 110),
    _PANCREAS_LABEL: (35, 80),
    5: (42, 260),
    6: (42, 120),
    7: (25, 70),
    8: (25, 70),
    9: (12, 10),
    13: (35, 190),
    _OESOPHAGUS_LABEL: (30, 70),
    _DUODENUM_LABEL: (30, 70),
}


def generate_phantom(labels: IntArray, rng: np.random.Generator) -> FloatArray:
    """Return a CT in HU for 3D `labels` on an axis-aligned RAS grid of `PHANTOM_SPACING_MM`."""
    builder = _PhantomBuilder(labels, rng)
    builder.add_bowel()
    builder.add_body_wall()
    builder.add_organs()
    builder.add_stomach()
    return builder.simulate_acquisition()


class _PhantomBuilder:
    def __init__(self, labels: IntArray, rng: np.random.Generator) -> None:
        self._labels, self._rng = labels, rng
        self._contrast = 0.0 if rng.random() < 0.25 else rng.uniform(0.3, 1)
        self._is_stomach = labels == STOMACH_LABEL
        self._stomach_distance_mm = _compute_depth_mm(~self._is_stomach)
        self._organ_distance_mm = _compute_depth_mm(labels == 0)
        # Thin or oedematous patients have little true fat.
        fat_hu = rng.uniform(-114, -80) if rng.random() < 0.75 else rng.uniform(-85, -10)
        self._hu = fat_hu + 6 * self._sample_noise(14)
        self._hu[self._sample_noise(3) > rng.uniform(1.9, 3)] = self._sample_tissue_hu(25, 120)

    def add_bowel(self) -> None:
        """Add small and large bowel loops between the organs."""
        rng = self._rng
        for width_mm, min_level, max_level in ((13, -0.3, 1.6), (30, -0.3, 1.8)):
            level_set = self._sample_noise(width_mm) - rng.uniform(min_level, max_level)
            clearance_mm = self._organ_distance_mm - rng.uniform(0, 5) - 2 * self._sample_noise(25)
            depth_mm = np.minimum(level_set * width_mm * 0.7, clearance_mm)
            self._hu[depth_mm > 0] = self._sample_tissue_hu(30, 75)
            is_lumen = depth_mm > rng.uniform(1, 4)
            content_field = self._sample_noise(45) + rng.uniform(-1, width_mm / 15)
            self._hu[is_lumen & (content_field < -0.3)] = self._sample_liquid_hu()
            self._hu[is_lumen & (content_field + 0.4 * self._sample_noise(4) > 0.5)] = _GAS_HU

    def add_body_wall(self) -> None:
        """Add muscle anterior and left of the organs, and the diaphragm, lung and heart above."""
        rng = self._rng
        for axis, direction in ((1, 1), (0, -1), (2, 1)):
            is_superior = axis == 2
            coordinates_mm = direction * PHANTOM_SPACING_MM * self._make_axis_indices(axis)
            if is_superior:
                is_organ = np.isin(self._labels, (_LIVER_LABEL, _SPLEEN_LABEL, STOMACH_LABEL))
            else:
                is_organ = self._labels > 0
            heights = np.where(is_organ, coordinates_mm, coordinates_mm.min() - 50).max(axis=axis)
            radii = PHANTOM_SPACING_MM * np.hypot(*np.mgrid[-20:21:1, -20:21:1])
            paraboloid = -(radii[::2, ::2] ** 2) / 110
            envelope = ndimage.grey_dilation(heights[::2, ::2], structure=paraboloid)
            envelope = ndimage.gaussian_filter(envelope.repeat(2, 0).repeat(2, 1), 3)
            envelope = np.expand_dims(envelope[: heights.shape[0], : heights.shape[1]], axis)
            offset_mm = rng.uniform(0, 1) ** 2 * (8 if is_superior else 30)
            depth_mm = coordinates_mm - envelope - offset_mm
            thickness_mm = rng.uniform(2, 5) if is_superior else rng.uniform(6, 20)
            self._hu[depth_mm > thickness_mm] = rng.uniform(-112, -90)
            self._hu[(depth_mm > 0) & (depth_mm <= thickness_mm)] = rng.uniform(30, 70)
            if is_superior:
                thorax_field = self._sample_noise(45) + rng.uniform(-0.7, 0.7)
                self._hu[(depth_mm > thickness_mm) & (thorax_field > 0)] = rng.uniform(-880, -650)
                is_heart = (depth_mm > thickness_mm + 2) & (thorax_field < -0.4)
                self._hu[is_heart] = self._sample_tissue_hu(40, 130)

    def add_organs(self) -> None:
        """Add the labeled organs other than the stomach."""
        # Labels leave a small gap between organs that are in contact.
        dilated_labels = ndimage.grey_dilation(np.where(self._is_stomach, 0, self._labels), size=3)
        is_gap = (self._labels == 0) & (self._stomach_distance_mm < 5)
        is_contact = is_gap & (self._sample_noise(25) > self._rng.uniform(-1, 1))
        labels = np.where(is_contact, dilated_labels, self._labels)
        hu_by_label = np.zeros(max(int(labels.max()), *_ORGAN_INTENSITIES_HU) + 1, np.float32)
        for label, (unenhanced_hu, max_enhancement_hu) in _ORGAN_INTENSITIES_HU.items():
            hu_by_label[label] = self._sample_tissue_hu(unenhanced_hu, max_enhancement_hu)
        pancreas_texture_sd = np.where(labels == _PANCREAS_LABEL, 14, 0)
        texture = 4 * self._sample_noise(12) + pancreas_texture_sd * self._sample_noise(3)
        self._hu = np.where(labels > 0, hu_by_label[labels] + texture, self._hu)
        vessel_hu = self._sample_tissue_hu(40, 150)
        self._hu[(labels == _LIVER_LABEL) & (self._sample_noise(5) > 2.1)] = vessel_hu
        is_lumen = ndimage.binary_erosion(labels == _DUODENUM_LABEL, iterations=2)
        self._hu[is_lumen] = _GAS_HU if self._rng.random() < 0.25 else self._sample_liquid_hu()

    def add_stomach(self) -> None:
        """Add the gastric wall, its folds, and liquid, food and gas in the lumen."""
        rng, is_stomach = self._rng, self._is_stomach
        depth_mm = _compute_depth_mm(is_stomach)
        distension = np.clip(is_stomach.sum() * PHANTOM_SPACING_MM**3 / 600_000, 0.25, 1.3)
        thickness_mm = rng.uniform(2.2, 6) / distension * np.exp(0.3 * self._sample_noise(30))
        folds_mm = rng.uniform(0, 0.5) * thickness_mm * self._sample_noise(3.5)
        tissue_hu = self._sample_tissue_hu(32, 100) + 10 * self._sample_noise(20)
        # The mucosa enhances more than the submucosa.
        layer_phase = 2 * np.pi * depth_mm / thickness_mm.clip(5)
        layers_hu = rng.uniform(0, 45) * self._contrast * np.cos(layer_phase)
        contents_hu: FloatArray = np.full(is_stomach.shape, self._sample_liquid_hu(), np.float32)
        if rng.random() < 0.3:
            contents_hu = rng.uniform(0, 60) + rng.uniform(5, 40) * self._sample_noise(4)
            contents_hu[self._sample_noise(2.5) > rng.uniform(0.7, 2.2)] = rng.uniform(-700, -150)
        hu = np.where(depth_mm > thickness_mm + folds_mm, contents_hu, tissue_hu + layers_hu)
        # In a supine patient gas collects anteriorly, where it makes the gastric wall thin.
        anterior = self._make_axis_indices(1) + 3 * self._sample_noise(60) * rng.uniform() ** 3
        fluid_level = np.quantile(anterior[is_stomach], 1 - 0.7 * rng.uniform() ** 1.4)
        gas_thickness_mm = 1.0 + 0.7 * rng.uniform() ** 2 * (thickness_mm + folds_mm).clip(0)
        hu[(anterior > fluid_level) & (depth_mm > gas_thickness_mm)] = _GAS_HU
        self._hu[is_stomach] = hu[is_stomach]

    def simulate_acquisition(self) -> FloatArray:
        """Return the image with blur, noise and, at random, an intensity window."""
        rng = self._rng
        blur_sigmas = np.array([0.0, 0.0, rng.uniform(0, 0.9)]) + rng.uniform(0.25, 0.5)
        hu = ndimage.gaussian_filter(self._hu, blur_sigmas)
        hu += rng.uniform(2, 12) * rng.standard_normal(hu.shape, dtype=np.float32)
        return hu.clip(*WINDOW_HU) if rng.random() < 0.4 else hu

    def _make_axis_indices(self, axis: int) -> np.ndarray:
        return np.arange(self._labels.shape[axis]).reshape(np.roll([-1, 1, 1], axis))

    def _sample_tissue_hu(self, unenhanced_hu: float, max_enhancement_hu: float) -> float:
        baseline_hu = unenhanced_hu + self._rng.uniform(-12, 12)
        return baseline_hu + self._contrast * max_enhancement_hu * self._rng.uniform(0.4, 1)

    def _sample_liquid_hu(self) -> float:
        """Return the intensity of water or of oral contrast."""
        rng = self._rng
        return rng.uniform(-5, 40) if rng.random() < 0.75 else np.exp(rng.uniform(4.4, 6.5))

    def _sample_noise(self, width_mm: float) -> FloatArray:
        """Return a smooth random field with an SD of 1 and features of about `width_mm`."""
        shape = self._labels.shape
        knot_counts = [int(size * PHANTOM_SPACING_MM / width_mm * 1.5) + 3 for size in shape]
        field = self._rng.standard_normal(knot_counts, dtype=np.float32)
        for knot_count, size in zip(knot_counts, shape, strict=True):
            offsets = np.linspace(0.5, knot_count - 1.5, size) - np.arange(knot_count)[:, None]
            weights = np.exp(-(offsets**2) / 1.1)
            field = np.tensordot(
                field, (weights / np.linalg.norm(weights, axis=0)).astype(np.float32), (0, 0)
            )
        return field


def _compute_depth_mm(mask: BoolArray) -> FloatArray:
    """Return the distance of each voxel inside `mask` from its boundary."""
    distances_mm = ndimage.distance_transform_edt(mask, PHANTOM_SPACING_MM)
    return (distances_mm - PHANTOM_SPACING_MM / 2).astype(np.float32)
