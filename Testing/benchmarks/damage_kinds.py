"""Damage to label maps numbered as FLARE's, on their own voxel grid.

This shares no code with the generator that trains the network, so it also tests whether the
network depends on that generator's artifacts. The `UNSEEN_*` kinds have no counterpart there.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

LIVER, SPLEEN, PANCREAS, OESOPHAGUS, STOMACH, DUODENUM = 1, 3, 4, 10, 11, 12


@dataclass(frozen=True, eq=False)
class Patient:
    """`landmarks` locate the ends of the stomach, in RAS mm."""

    labels: np.ndarray
    affine: np.ndarray
    landmarks: dict[str, np.ndarray]

    @cached_property
    def mask(self) -> np.ndarray:
        return self.labels == STOMACH

    @cached_property
    def points(self) -> np.ndarray:
        return self.compute_points(self.mask)

    @cached_property
    def boundary(self) -> KDTree:
        return KDTree(self.compute_points(self.mask & ~ndimage.binary_erosion(self.mask))[::3])

    @cached_property
    def spacing_mm(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    def compute_points(self, mask: np.ndarray) -> np.ndarray:
        return np.argwhere(mask) @ self.affine[:3, :3].T + self.affine[:3, 3]

    def select_region(self, center: np.ndarray, radius_mm: float) -> np.ndarray:
        """Return the voxels outside the stomach in a cube around `center`."""
        index = np.linalg.solve(self.affine, [*center, 1])[:3]
        lower, upper = np.rint(index + np.outer([-1, 1], radius_mm / self.spacing_mm)).clip(0)
        region = np.zeros_like(self.mask)
        region[tuple(map(slice, lower.astype(int), upper.astype(int)))] = True
        return region & ~self.mask


Score = Callable[[Patient, np.random.Generator], np.ndarray]


def sample_noise_mm(points, rng):
    """Noise with an SD of 4 to 8 mm and features 6 to 14 mm wide."""
    indices = (points - points.min(axis=0)).T / rng.uniform(3, 7)
    noise = ndimage.gaussian_filter(rng.standard_normal(indices.max(axis=1).astype(int) + 2), 1)
    return ndimage.map_coordinates(noise / noise.std(), indices, order=1) * rng.uniform(4, 8)


def compute_distances(points, center):
    return np.linalg.norm(points - center, axis=1)


def select_target(patient, where, rng):
    if where == "side":
        return rng.choice(patient.boundary.data)
    return patient.landmarks["Pylorus" if where == "antrum" else "Fundus"]


def compute_direction(patient, where, rng):
    offset = select_target(patient, where, rng) - patient.points.mean(axis=0)
    return np.array([0.0, 0, 1]) if where == "top" else offset / np.linalg.norm(offset)


def score_flat(patient, where, rng):
    return -patient.points @ compute_direction(patient, where, rng)


def score_rounded(patient, where, rng):
    return compute_distances(patient.points, select_target(patient, where, rng))


def score_ragged(patient, where, rng):
    score = score_flat if where == "top" else score_rounded
    return score(patient, where, rng) + sample_noise_mm(patient.points, rng)


def score_gas(patient, _where, _rng):
    return -patient.points[:, 1]


def score_box(patient, where, rng):
    return np.abs(patient.points - select_target(patient, where, rng)).max(axis=1)


def score_wedge(patient, where, rng):
    offsets = patient.points - select_target(patient, where, rng)
    return np.abs(offsets @ Rotation.random(random_state=rng).as_matrix()[:, :2]) @ [1.0, 0.5]


def score_tapered(patient, where, rng):
    """The wall is peeled away towards one end, which leaves no border."""
    box = ndimage.find_objects(patient.mask.view(np.uint8))[0]
    inside = np.pad(patient.mask[box], 1)
    depths_mm = ndimage.distance_transform_edt(inside, patient.spacing_mm)[inside]
    return score_rounded(patient, where, rng) + 2.5 * depths_mm


LOSSES = {
    f"{where} {border}": (where, score)
    for where in ("antrum", "top", "side")
    for border, score in (
        ("flat", score_flat),
        ("rounded", score_rounded),
        ("ragged", score_ragged),
    )
} | {"gas": ("side", score_gas)}
UNSEEN_LOSSES = {
    "box": ("side", score_box),
    "wedge": ("side", score_wedge),
    "tapered antrum": ("antrum", score_tapered),
}


def remove_part(patient, kind, fraction, rng):
    """Return the mask less `fraction` of its volume, to the nearest whole layer of voxels."""
    where, score = (LOSSES | UNSEEN_LOSSES)[kind]
    scores = score(patient, where, rng).round(2)
    levels, counts = np.unique(scores, return_counts=True)
    level = levels[np.abs(np.cumsum(counts) / len(scores) - fraction).argmin()]
    mask = patient.mask.copy()
    mask[patient.mask] = scores > level
    return mask


def add_lowest_scores(patient, candidates, scores, fraction):
    count = min(int(fraction * len(patient.points)), len(scores) - 1)
    mask = patient.mask.copy()
    mask[candidates] = scores <= np.partition(scores, count)[count]
    return mask


def find_contact(patient, label):
    """Return the closest points of the stomach and the organ, or None if 8 mm or more apart."""
    points = patient.compute_points(patient.labels == label)[::7]
    distances_mm, nearest = patient.boundary.query(points, distance_upper_bound=8)
    if not np.isfinite(distances_mm).any():
        return None
    closest = distances_mm.argmin()
    return patient.boundary.data[nearest[closest]], points[closest]


def leak_into_organ(patient, label, fraction):
    """Return the mask with the nearest part of an organ, joined by a bridge 16 mm wide."""
    if (contact := find_contact(patient, label)) is None:
        return None
    organ = patient.labels == label
    scores = compute_distances(patient.compute_points(organ), contact[1])
    return add_lowest_scores(patient, organ, scores, fraction) | make_ball(patient, contact, 8)


def make_ball(patient, ends, radius_mm):
    center = np.mean(ends, axis=0)
    ball = patient.select_region(center, radius_mm + 5)
    ball[ball] = compute_distances(patient.compute_points(ball), center) < radius_mm
    return ball


def attach_tract(patient, label, length_mm):
    """Return the mask with the duodenum or the oesophagus within `length_mm` of its opening."""
    if (contact := find_contact(patient, label)) is None:
        return None
    organ = patient.labels == label
    opening = patient.landmarks["Pylorus" if label == DUODENUM else "GEJ"]
    organ[organ] = compute_distances(patient.compute_points(organ), opening) < length_mm
    return patient.mask | organ | make_ball(patient, contact, 5)


def leak_into_colon(patient, fraction, rng):
    """A transverse tube below or in front of the stomach; the label maps hold no colon."""
    direction = np.array([rng.uniform(-0.6, 0.2), rng.uniform(0, 1), -1])
    direction /= np.linalg.norm(direction)
    center = patient.points[(patient.points @ direction).argmax()] + 8 * direction
    region = patient.select_region(center, 55)
    offsets = patient.compute_points(region) - center
    scores = np.maximum(np.linalg.norm(offsets[:, 1:], axis=1), np.abs(offsets[:, 0]) / 1.8)
    scores *= 1 + 0.08 * np.sin(offsets[:, 0] / 3)
    return add_lowest_scores(patient, region, scores, fraction)


def leak_into_box(patient, fraction, rng):
    center = select_target(patient, "side", rng)
    region = patient.select_region(center, 45)
    scores = np.abs(patient.compute_points(region) - center).max(axis=1)
    return add_lowest_scores(patient, region, scores, fraction)


LEAKS = {
    "spleen": lambda patient, fraction, _: leak_into_organ(patient, SPLEEN, fraction),
    "liver": lambda patient, fraction, _: leak_into_organ(patient, LIVER, fraction),
    "colon": leak_into_colon,
}
UNSEEN_LEAKS = {
    "pancreas": lambda patient, fraction, _: leak_into_organ(patient, PANCREAS, fraction),
    "box leak": leak_into_box,
}
