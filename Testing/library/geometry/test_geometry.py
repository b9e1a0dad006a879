import igl
import numpy as np
import pytest

from network_training.augmentation import apply_pose, sample_random_pose
from stomach_ssm import Pose, Surface
from stomach_ssm.geometry.point_cloud import OrientedPointCloud
from stomach_ssm.geometry.remeshing import remesh_surface
from stomach_ssm.geometry.self_intersections import find_defective_faces, smooth_defective_faces
from stomach_ssm.geometry.voxels import extract_isosurface, make_enclosing_grid, voxelize_surface
from support.assertions import compute_max_distance
from support.factories import make_ball_mask

RADIUS_MM = 30


@pytest.fixture(scope="module")
def sphere():
    vertices, faces = igl.upsample(*igl.icosahedron(), 4)
    return Surface(RADIUS_MM * vertices / np.linalg.norm(vertices, axis=1, keepdims=True), faces)


def test_sphere_volume_area_and_signed_distances(sphere):
    assert sphere.volume_ml == pytest.approx(4 / 3 * np.pi * 27, rel=0.005)
    assert sphere.area_mm2 == pytest.approx(4 * np.pi * 900, rel=0.005)
    points = np.array([[0.0, 0, 35], [0, 22, 0]])
    assert sphere.compute_signed_distances(points) == pytest.approx([5, -8], abs=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_isosurface_applies_affine(seed):
    affine = np.eye(4)
    affine[:3] = np.random.default_rng(seed).normal(size=(3, 4)) + np.eye(3, 4) * (-1) ** seed
    mask = make_ball_mask(12)
    surface = extract_isosurface(mask, affine)
    assert 1000 * surface.volume_ml == pytest.approx(
        mask.sum() * abs(np.linalg.det(affine)), rel=0.01
    )
    assert surface.center == pytest.approx((affine @ [14, 14, 14, 1])[:3], abs=0.01)


def test_voxelization_preserves_volume_and_position(example_surface):
    shape, affine = make_enclosing_grid(example_surface, np.array([1.0, 1.5, 2.0]))
    reconstructed = extract_isosurface(voxelize_surface(example_surface, shape, affine), affine)
    assert reconstructed.volume_ml == pytest.approx(example_surface.volume_ml, rel=0.005)
    assert example_surface.find_closest_points(reconstructed.vertices)[0].max() < 1.1


@pytest.mark.parametrize("seed", range(5))
def test_pose_alignment_inverse_and_composition(seed, sphere):
    pose, first_pose = sample_random_pose(seed), sample_random_pose(seed + 9)
    points = sphere.vertices
    transformed = pose.apply(points)
    estimated_pose = Pose.from_point_pairs(points, transformed)
    assert compute_max_distance(estimated_pose.apply(points), transformed) < 1e-6
    assert compute_max_distance(pose.apply_inverse(transformed), points) < 1e-6
    expected = pose.apply(first_pose.apply(points))
    assert compute_max_distance(pose.compose_with(first_pose).apply(points), expected) < 1e-6
    rebuilt_pose = Pose.from_parameters(pose.theta, pose.translation)
    assert rebuilt_pose.rotation == pytest.approx(pose.rotation)


def test_downsampling_smooths_voxel_normals():
    surface = extract_isosurface(make_ball_mask(30), np.eye(4))
    cloud = OrientedPointCloud.from_surface(surface).downsample_on_grid(400)
    radial_directions = (cloud.points - 32) / np.linalg.norm(
        cloud.points - 32, axis=1, keepdims=True
    )
    assert 300 < len(cloud.points) < 500
    assert (radial_directions * cloud.normals).sum(axis=1).mean() > 0.995


def test_surfels_are_invariant_to_pose_and_face_order(scan):
    pose = sample_random_pose(0)
    shuffled = Surface(
        scan.surface.vertices, np.random.default_rng(0).permutation(scan.surface.faces)
    )
    points = pose.apply_inverse(OrientedPointCloud.from_surface(apply_pose(shuffled, pose)).points)
    assert np.sort(points, axis=0) == pytest.approx(
        np.sort(scan.point_cloud.points, axis=0), abs=1e-6
    )


def test_large_faces_are_sampled_evenly():
    coarse = Surface(*igl.icosahedron())
    cloud = OrientedPointCloud.sample_faces(coarse, 5000)
    assert cloud.areas.sum() == pytest.approx(coarse.area_mm2)
    assert coarse.find_closest_points(cloud.points)[0].max() < 1e-9
    assert len(np.unique(cloud.points, axis=0)) >= 5000


def test_remeshing_is_isotropic_with_exact_vertex_count(sphere):
    mesh = remesh_surface(sphere, 500)
    edge_lengths = igl.edge_lengths(mesh.vertices, mesh.faces)
    assert (len(mesh.vertices), len(mesh.faces)) == (500, 996)
    assert edge_lengths.std() < 0.15 * edge_lengths.mean()
    assert mesh.volume_ml == pytest.approx(sphere.volume_ml, rel=0.02)


def test_tangent_operator_gives_outward_normals(model):
    tangents = model.anatomy.topology.tangent_operator @ model.mean
    normals = np.cross(tangents[::2], tangents[1::2])
    cosines = (normals * model.instance().normals).sum(axis=1) / np.linalg.norm(normals, axis=1)
    assert cosines.min() > 0.98


def test_self_intersection_is_detected_and_smoothed(model):
    surface, topology = model.instance(), model.anatomy.topology
    index = model.anatomy.landmark_vertices["Incisura"]
    vertices = surface.vertices.copy()
    vertices[index] -= 90 * surface.normals[index]
    intersecting = surface.with_vertices(vertices)
    assert not len(find_defective_faces(surface, topology))
    assert len(find_defective_faces(intersecting, topology))
    smoothed = smooth_defective_faces(intersecting, topology)
    assert not len(find_defective_faces(smoothed, topology))
    assert np.median(np.linalg.norm(smoothed.vertices - surface.vertices, axis=1)) == 0
