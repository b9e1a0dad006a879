"""A made-up contrast-enhanced CT of the upper abdomen around the example stomach."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.interpolate import make_interp_spline

from ..core.arrays import BoolArray, FloatArray
from ..core.landmarks import Landmarks
from ..geometry.voxels import voxelize_surface
from ..model.example import make_example_surface
from ..model.shape_model import ShapeModel
from .volume import Volume

_SHAPE, _SPACING_MM = (184, 136, 100), np.array([2.0, 2.0, 2.5])
# Organs are placed in mm from the point of the body's axis that is level with the GEJ.
_GEJ_MM, _FIRST_VOXEL_MM = np.array([-20.0, -5.0, 0.0]), np.array([-183.0, -135.0, -185.0])
_AIR_HU, _FAT_HU, _MUSCLE_HU, _GUT_WALL_HU = -1000, -100, 50, 85


def make_example_ct(model: ShapeModel, seed: int = 0) -> tuple[Volume, BoolArray]:
    """Return the CT in HU, and the mask of the stomach that it shows."""
    surface = make_example_surface(model, seed)
    landmarks = model.anatomy.get_landmark_positions(surface.vertices)
    origin_mm = landmarks["GEJ"] - _GEJ_MM
    affine = np.diag([*_SPACING_MM, 1.0])
    affine[:3, 3] = origin_mm + _FIRST_VOXEL_MM
    stomach = voxelize_surface(surface, _SHAPE, affine)
    painter = _AbdomenPainter(stomach, np.random.default_rng(seed))
    painter.paint_trunk()
    painter.paint_bowel()
    painter.paint_organs()
    painter.paint_skeleton()
    painter.paint_upper_tract({label: point - origin_mm for label, point in landmarks.items()})
    return Volume(painter.acquire_image(), affine), stomach


class _AbdomenPainter:
    def __init__(self, stomach: BoolArray, rng: np.random.Generator) -> None:
        self._stomach, self._rng = stomach, rng
        self._axes = [
            (first + step * np.arange(size)).astype(np.float32)
            for first, step, size in zip(_FIRST_VOXEL_MM, _SPACING_MM, _SHAPE, strict=True)
        ]
        self._x, self._y, self._z = x, y, z = np.ix_(*self._axes)
        self._hu = np.full(_SHAPE, _AIR_HU, np.float32)
        # 1 at the skin.
        self._radius = (np.abs(x / 172) ** 2.4 + np.abs(y / 126) ** 2.4) ** (1 / 2.4) + 0 * z
        self._is_cavity = (self._radius < 0.8) & (y > -62 - 30 * (1 - np.exp(-((x / 45) ** 2))))
        # Positive above the two domes of the diaphragm.
        domes = np.maximum(42 - (x - 62) ** 2 / 130, 36 - (x + 62) ** 2 / 130)
        self._chest_mm = z - np.maximum(domes, 30 - x**2 / 100) + (y - 5) ** 2 / 170
        near_stomach = ndimage.binary_dilation(stomach, iterations=3)
        self._chest_mm[near_stomach] = np.minimum(self._chest_mm[near_stomach], -1)
        self._is_free = self._is_cavity & (self._chest_mm < 0) & ~near_stomach

    def paint_trunk(self) -> None:
        hu, is_cavity = self._hu, self._is_cavity
        hu[self._radius < 1] = 20
        hu[self._radius < 0.985] = _FAT_HU
        hu[(self._radius < 0.89) & ~is_cavity] = _MUSCLE_HU
        hu[is_cavity & (self._sample_noise(1.2) > 2.5)] = 70
        hu[is_cavity & (self._chest_mm > 0)] = _MUSCLE_HU
        is_mediastinum = (np.abs(self._x + 4) < 26) & (self._y < 20)
        is_lung = is_cavity & (self._chest_mm > 4) & ~is_mediastinum
        hu[is_lung] = np.where(self._sample_noise(1)[is_lung] > 2.4, -300, -830)
        hu[self._make_ellipsoid((-18, 35, 52), (64, 50, 45)) & (self._chest_mm > 4)] = 135

    def paint_bowel(self) -> None:
        colon = [(112, 10, -185), (95, 45, -140), (20, 78, -160), (-70, 66, -135), (-116, 5, -85)]
        colon += [(-112, -22, -130), (-108, -25, -185)]
        self._hu[self._make_tube(colon, 17) & self._is_free] = 45
        is_gas = self._make_tube(colon, 14) & self._is_free & (self._sample_noise(1.5) > -0.3)
        self._hu[is_gas] = -850
        for _ in range(5):
            loop = self._rng.uniform((-90, -10, -185), (10, 50, -120), (5, 3))
            self._hu[self._make_tube(loop, 10) & self._is_free] = _GUT_WALL_HU
            self._hu[self._make_tube(loop, 5) & self._is_free] = 35

    def paint_organs(self) -> None:
        hu, is_free = self._hu, self._is_free
        is_liver = self._make_ellipsoid((84, 0, -30), (68, 92, 98))
        is_liver |= self._make_ellipsoid((25, 52, -5), (85, 42, 48))
        is_liver &= is_free & ~self._make_ellipsoid((50, -25, -120), (52, 75, 65))
        hu[is_liver] = np.where(self._sample_noise(1.8)[is_liver] > 2.3, 170, 110)
        hu[self._make_ellipsoid((68, 48, -78), (15, 24, 17)) & is_free] = 10
        is_spleen = self._make_ellipsoid((-100, -48, -22), (38, 46, 52)) & is_free
        hu[is_spleen & ~self._make_ellipsoid((-66, -18, -30), (36, 36, 50))] = 120
        pancreas = [(22, 12, -108), (8, 22, -82), (-35, 8, -70), (-78, -28, -56)]
        hu[self._make_tube(pancreas, 11) & is_free] = 95
        for side, level_mm in ((1, -128), (-1, -112)):
            for radii_mm, offset_mm, value_hu in (
                ((27, 28, 54), 0, 180),
                ((18, 19, 42), 0, 130),
                ((17, 10, 22), 11, -70),
            ):
                center_mm = (side * (68 - offset_mm), offset_mm / 2 - 50, level_mm)
                hu[self._make_ellipsoid(center_mm, radii_mm) & is_free] = value_hu
        hu[self._make_tube([(-18, -42, 70), (-12, -28, -40), (-8, -20, -190)], 11)] = 190
        hu[self._make_tube([(26, -5, 50), (28, -14, -40), (24, -20, -190)], 11)] = 135

    def paint_skeleton(self) -> None:
        hu, x, y, z = self._hu, self._x, self._y, self._z
        is_vertebra = z % 30 < 24
        canal_mm, body_mm = np.hypot(x, y + 80), np.hypot(x / 1.15, y + 52)
        is_process = (np.abs(x) < 4) & (y < -80) & (y > -110)
        hu[((canal_mm < 14) | is_process) & is_vertebra] = 420
        hu[np.broadcast_to(body_mm < 18, _SHAPE)] = 85
        hu[(body_mm < 18) & is_vertebra] = 400
        hu[(body_mm < 15.5) & is_vertebra] = 170
        hu[np.broadcast_to(canal_mm < 8.5, _SHAPE)] = 25
        # Ribs descend towards the front, and end in cartilage.
        height_mm = z + 0.5 * y
        is_rib = ((height_mm % 30 - 15) / 7) ** 2 + ((self._radius - 0.835) / 0.028) ** 2 < 1
        hu[is_rib & (height_mm > -125) & (y < 70) & (np.abs(x) > 25)] = 480

    def paint_upper_tract(self, landmarks: Landmarks) -> None:
        hu, gej, pylorus = self._hu, landmarks["GEJ"], landmarks["Pylorus"]
        hu[self._make_tube([gej, (-8, -10, 20), (-3, -18, 70)], 8)] = 60
        duodenum: list[ArrayLike] = [
            pylorus,
            pylorus + np.array([18, -16, 2]),
            (48, 2, -105),
            (30, 2, -135),
        ]
        duodenum += [(-10, 4, -132), (-32, 4, -110)]
        hu[self._make_tube(duodenum, 10)] = _GUT_WALL_HU
        hu[self._make_tube(duodenum[1:], 5)] = 30
        depth_mm = ndimage.distance_transform_edt(self._stomach, _SPACING_MM)
        hu[self._stomach] = _GUT_WALL_HU
        hu[depth_mm > 5 + self._sample_noise(1.2).clip(-1, 2)] = 15
        gas_level_mm = np.quantile(np.broadcast_to(self._y, _SHAPE)[self._stomach], 0.8)
        hu[(depth_mm > 2.6) & (self._y > gas_level_mm)] = _AIR_HU

    def acquire_image(self) -> np.ndarray:
        noise_hu = 9 * self._rng.standard_normal(_SHAPE, np.float32)
        return np.rint(ndimage.gaussian_filter(self._hu, 0.55) + noise_hu).astype(np.int16)

    def _make_ellipsoid(self, center_mm: ArrayLike, radii_mm: ArrayLike) -> BoolArray:
        axes = zip((self._x, self._y, self._z), *np.array([center_mm, radii_mm]), strict=True)
        x, y, z = (((axis - center) / radius) ** 2 for axis, center, radius in axes)
        return x + y < 1 - z

    def _make_tube(self, points_mm: Iterable[ArrayLike], radius_mm: float) -> BoolArray:
        """Return the voxels within `radius_mm` of a spline through `points_mm` (N, 3)."""
        controls = np.array(list(points_mm), float)
        spline = make_interp_spline(np.linspace(0, 1, len(controls)), controls, k=2)
        mask = np.zeros(_SHAPE, bool)
        for center_mm in spline(np.linspace(0, 1, 25 * len(controls))):
            offsets = [axis - center for axis, center in zip(self._axes, center_mm, strict=True)]
            box = np.ix_(*(np.abs(offset) < radius_mm for offset in offsets))
            squares = sum(
                offset[indices] ** 2 for offset, indices in zip(offsets, box, strict=True)
            )
            mask[box] |= squares < radius_mm**2
        return mask

    def _sample_noise(self, sigma: float) -> FloatArray:
        noise = ndimage.gaussian_filter(self._rng.standard_normal(_SHAPE, np.float32), sigma)
        return noise / noise.std()
