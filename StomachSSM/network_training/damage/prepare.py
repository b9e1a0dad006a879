"""Convert label maps, numbered as FLARE's, to the archive from which the network is trained.

python -m network_training.damage.prepare LABEL_DIRECTORY SOURCES.npz
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from stomach_ssm import Scan, ShapeModel, bundled_model
from stomach_ssm.core.arrays import FloatArray, IntArray
from stomach_ssm.fitting.stages import compute_shape_features
from stomach_ssm.geometry.point_cloud import DEFAULT_SURFEL_COUNT, OrientedPointCloud
from stomach_ssm.geometry.voxels import extract_isosurface, keep_largest_component
from stomach_ssm.io.images import read_ct
from stomach_ssm.measurement.centerline import get_longitudinal_coordinates
from stomach_ssm.model.anatomy import Anatomy
from stomach_ssm.training.contacts import find_contact_point

from . import source_format as source

STOMACH_LABEL = 11
OPENING_LABELS = {"GEJ": 10, "Pylorus": 12}
# The pancreas and the kidneys are left out, so that leaks into them test generalization.
NEIGHBOR_VALUES = {10: source.OESOPHAGUS, 12: source.DUODENUM} | dict.fromkeys(
    (1, 3), source.SOLID_ORGAN
)
OTHER_ORGAN_LABELS = (1, 3, 4, 13)
MIN_ORGAN_ML = 20.0
MODEL_SAMPLE_COUNT = 150


def compute_key_point_weights(anatomy: Anatomy) -> FloatArray:
    """Return the (KEY_POINT_COUNT, V) matrix that maps model vertices to key points."""
    identity = np.eye(len(anatomy.regions), dtype=np.float32)
    landmarks = [anatomy.landmark_vertices[label] for label in ("GEJ", "Pylorus", "Fundus")]
    sections = (get_longitudinal_coordinates(anatomy) * 10).astype(int).clip(0, 9) == np.arange(10)[
        :, None
    ]
    curve = anatomy.curves["lesser_curvature"].on(identity)
    return np.vstack(
        [
            identity[landmarks],
            sections / sections.sum(axis=1, keepdims=True),
            curve[np.linspace(0, len(curve) - 1, 8).astype(int)],
        ]
    )


def sample_neighbors(labels: IntArray, affine: FloatArray, shape: source.SourceShape) -> IntArray:
    """Return the neighbor labels on the grid of `shape`."""
    spacing_mm = source.SOURCE_SPACING * shape.radius
    grid_affine = np.diag([spacing_mm] * 3 + [1.0])
    grid_affine[:3, 3] = shape.centroid - spacing_mm * (source.SOURCE_SIZE - 1) / 2
    sampled = ndimage.affine_transform(
        labels, np.linalg.inv(affine) @ grid_affine, output_shape=shape.occupancy.shape, order=0
    )
    table = np.array([NEIGHBOR_VALUES.get(label, 0) for label in range(256)], np.uint8)
    return table[sampled]


def read_sources(path: Path, index: int, weights: FloatArray) -> Iterator[dict[str, Any]]:
    """Yield the archive rows of one case: its stomach, and one other organ as a negative."""
    labels, affine = read_ct(path)
    labels = labels.astype(np.uint8)
    scan = Scan(Scan.from_mask(labels == STOMACH_LABEL, affine).surface)
    fitted = compute_shape_features(bundled_model(), scan).full_model_surface
    shape = source.rasterize_source(scan.point_cloud.points, scan.point_cloud.area_vectors)
    key_points, has_contact = weights @ fitted.vertices, [False, False]
    for row, label in enumerate(OPENING_LABELS.values()):
        organ = labels == label
        if organ.any() and (point := find_contact_point(scan.surface, organ, affine)) is not None:
            key_points[row], has_contact[row] = point, True
    stomach = {
        "name": path.name.removesuffix(".nii.gz"),
        "kind": source.REAL_STOMACH,
        "is_held_out": source.is_held_out(index),
        "occupancy": shape.occupancy,
        "neighbors": sample_neighbors(labels, affine, shape),
        "key_points": (key_points - shape.centroid) / shape.radius,
        "normals": weights[:3] @ fitted.normals,
        "has_contact": has_contact,
    }
    yield stomach
    organ = labels == OTHER_ORGAN_LABELS[index % len(OTHER_ORGAN_LABELS)]
    if organ.sum() * abs(np.linalg.det(affine[:3, :3])) > 1000 * MIN_ORGAN_ML:
        cloud = OrientedPointCloud.from_surface(
            extract_isosurface(keep_largest_component(organ), affine)
        )
        yield stomach | {
            "kind": source.OTHER_ORGAN,
            "occupancy": source.rasterize_source(cloud.points, cloud.area_vectors).occupancy,
            "neighbors": np.zeros_like(shape.occupancy),
            "has_contact": [False, False],
        }


def sample_model(model: ShapeModel, seed: int, weights: FloatArray) -> dict[str, Any]:
    """Return the archive row of one random shape of `model`."""
    rng = np.random.default_rng(seed)
    # `sample` and `fit` often use only the leading modes, which give smoother shapes.
    mode_count = rng.choice([10, 30, model.component_count, model.component_count])
    surface = model.instance(rng.standard_normal(mode_count))
    cloud = OrientedPointCloud.sample_faces(surface, DEFAULT_SURFEL_COUNT)
    shape = source.rasterize_source(cloud.points, cloud.area_vectors)
    return {
        "name": f"sample_{seed}",
        "kind": source.MODEL_SAMPLE,
        "is_held_out": False,
        "occupancy": shape.occupancy,
        "neighbors": np.zeros_like(shape.occupancy),
        "key_points": (weights @ surface.vertices - shape.centroid) / shape.radius,
        "normals": weights[:3] @ surface.normals,
        "has_contact": [False, False],
    }


def main() -> None:
    """Write the archive."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("label_directory", type=Path)
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    model = bundled_model()
    weights = compute_key_point_weights(model.anatomy)
    paths = sorted(options.label_directory.glob("*.nii.gz"))
    rows = [row for index, path in enumerate(paths) for row in read_sources(path, index, weights)]
    rows += [sample_model(model, seed, weights) for seed in range(MODEL_SAMPLE_COUNT)]
    arrays: dict[str, Any] = {key: [row[key] for row in rows] for key in rows[0]}
    np.savez_compressed(options.output, **arrays)


if __name__ == "__main__":
    main()
