"""A real stomach in the mesh variants that occur in practice."""

import igl
import numpy as np
import pytest
import trimesh

from network_training.augmentation import apply_pose, sample_random_pose
from stomach_ssm import Scan, Surface, fit, read_scan
from stomach_ssm.io.coordinates import RAS_TO_LPS
from stomach_ssm.io.meshes import serialize_mesh
from support.assertions import (
    assert_matches_reference,
)


def serialize_quad_obj(surface):
    """Return an OBJ file in which each triangle is split into three quads."""
    corners = surface.vertices[surface.faces] * [-1, -1, 1]
    edge_midpoints, face_centers = (
        (corners + np.roll(corners, -1, 1)) / 2,
        corners.mean(1, keepdims=True).repeat(3, 1),
    )
    points = np.stack(
        [corners, edge_midpoints, face_centers, np.roll(edge_midpoints, 1, 1)], 2
    ).reshape(-1, 3)
    lines = [f"v {x:.5f} {y:.5f} {z:.5f}" for x, y, z in points]
    return "\r\n".join(
        lines
        + [
            f"f {index + 1} {index + 2} {index + 3} {index + 4}"
            for index in range(0, len(points), 4)
        ]
    ).encode()


def serialize_with_changed_faces(surface, change_faces, suffix=".ply"):
    return suffix, serialize_mesh(
        Surface(surface.vertices, change_faces(surface.faces.copy())), suffix
    )


def flip_every_third_face(faces):
    faces[::3] = faces[::3, ::-1]
    return faces


MESH_VARIANTS = {
    "tagged RAS": lambda surface: (
        ".stl",
        serialize_mesh(surface.apply_affine(RAS_TO_LPS), ".stl").replace(b"=LPS", b"=RAS"),
    ),
    "padded STL": lambda surface: (".STL", serialize_mesh(surface, ".stl") + bytes(70)),
    "OBJ with a BOM": lambda surface: (
        ".obj",
        b"\xef\xbb\xbf" + serialize_mesh(surface, ".obj").partition(b"\n")[2],
    ),
    "Latin-1 PLY": lambda surface: (
        ".ply",
        serialize_mesh(surface, ".ply").replace(b"comment", b"comment M\xfcller", 1),
    ),
    "quads": lambda surface: (".obj", serialize_quad_obj(surface)),
    "inside out": lambda surface: serialize_with_changed_faces(
        surface, lambda faces: faces[:, ::-1]
    ),
    "mixed winding": lambda surface: serialize_with_changed_faces(surface, flip_every_third_face),
    "small holes": lambda surface: serialize_with_changed_faces(
        surface, lambda faces: np.delete(faces, np.s_[::800], 0)
    ),
    "an inner shell": lambda surface: (
        ".vtk",
        serialize_mesh(
            Surface.from_parts(
                surface, surface.with_vertices(surface.vertices - 2 * surface.normals)
            ),
            ".vtk",
        ),
    ),
}


@pytest.mark.parametrize("variant", MESH_VARIANTS)
def test_fit_is_independent_of_mesh_variant(variant, reference_fit, tmp_path):
    suffix, content = MESH_VARIANTS[variant](reference_fit.refined)
    (tmp_path / f"a{suffix}").write_bytes(content)
    assert_matches_reference(read_scan(tmp_path / f"a{suffix}"), reference_fit)


def test_coarse_mesh_matches_reference_fit(reference_fit):
    coarse = Surface(
        *igl.qslim(
            reference_fit.refined.vertices, reference_fit.refined.faces.astype(np.int32), 500
        )[:2]
    )
    assert_matches_reference(Scan.from_surface(coarse), reference_fit, 0.7)


@pytest.mark.parametrize(("scale", "expected_unit"), [(0.1, "centimetres"), (0.001, "in metres")])
def test_wrong_units_are_reported(scale, expected_unit, reference_fit):
    result = fit(
        Scan.from_surface(
            reference_fit.refined.with_vertices(scale * reference_fit.refined.vertices)
        )
    )
    assert (result.verdict, result.measurements) == ("failed", {})
    assert expected_unit in result.findings[0].message


def test_untagged_ras_mesh_is_flagged_and_not_moved(reference_fit, tmp_path):
    trimesh.Trimesh(reference_fit.refined.vertices, reference_fit.refined.faces).export(
        tmp_path / "a.stl"
    )
    result = fit(read_scan(tmp_path / "a.stl"))
    assert (result.verdict, "RAS taken for LPS" in result.findings[0].message) == ("check", True)
    assert result.refined_distances.symmetric_mean_mm < 0.2


@pytest.mark.parametrize("seed", range(3))
def test_fit_is_equivariant_to_input_pose(seed, reference_fit, tmp_path):
    pose, suffix = sample_random_pose(seed), [".stl", ".obj", ".vtp"][seed]
    (tmp_path / f"a{suffix}").write_bytes(
        serialize_mesh(apply_pose(reference_fit.scan.surface, pose), suffix)
    )
    result = fit(read_scan(tmp_path / f"a{suffix}"))
    assert (
        reference_fit.refined.find_closest_points(pose.apply_inverse(result.refined.vertices))[
            0
        ].mean()
        < 0.2
    )
    for name in ("volume_ml", "antrum_ml", "greater_curvature_cm"):
        assert result.measurements[name] == pytest.approx(
            reference_fit.measurements[name], rel=0.08
        )
