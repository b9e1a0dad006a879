"""Independent measurements of planned meshes, for tests and benchmarks."""

import igl
import numpy as np
import trimesh

from stomach_ssm.geometry.self_intersections import find_intersecting_faces
from stomach_ssm.geometry.topology import MeshTopology


def compute_sliver_fraction(surface):
    """Return the fraction of triangles with an angle under 10 degrees."""
    return (
        igl.internal_angles(surface.vertices, surface.faces).min(axis=1) < np.radians(10)
    ).mean()


def is_valid_mesh(surface):
    """Return whether `surface` is closed, connected and free of intersections and slivers."""
    return (
        MeshTopology(surface.faces).is_closed
        and igl.vertex_components(surface.faces).max() == 0
        and not len(find_intersecting_faces(surface))
        and compute_sliver_fraction(surface) < 0.01
    )


def measure_tube_sections(plan, section_count=7):
    """Return the diameters and axis ratios of a sleeve's plane sections along the body."""
    mesh = trimesh.Trimesh(plan.remnant.vertices, plan.remnant.faces, process=False)
    axis, length_mm = plan.bougie, plan.calibre.distances_mm[-1]
    rows = []
    for level_mm in np.linspace(0.15, 0.7, section_count) * length_mm:
        index = np.searchsorted(axis.levels_mm, level_mm)
        center = axis.centers[index]
        distances_mm = np.linalg.norm(axis.centers - center, axis=1)
        first, last = np.flatnonzero(distances_mm < 4)[[0, -1]]
        normal = axis.centers[last + 1] - axis.centers[max(first - 1, 0)]
        loops = mesh.section(plane_normal=normal, plane_origin=center).discrete
        loop = min(loops, key=lambda points: np.linalg.norm(points.mean(axis=0) - center)) - center
        area_mm2 = np.linalg.norm(np.cross(loop[:-1], loop[1:]).sum(axis=0)) / 2
        extents_mm = np.ptp(loop @ np.linalg.svd(loop - loop.mean(axis=0))[2][:2].T, axis=0)
        rows.append((2 * np.sqrt(area_mm2 / np.pi), extents_mm.max() / extents_mm.min()))
    return np.transpose(rows)


def compute_kept_area_ratio(plan):
    """Return the remnant's area over that of the stomach's faces on the kept side."""
    stomach = plan.wall.surface
    is_kept = plan.kept_depths_mm[stomach.faces].mean(axis=1) > 0
    return plan.remnant.area_mm2 / stomach.face_areas[is_kept].sum()


def compute_exact_distance(surface, point, targets):
    """Return the exact geodesic distance from the vertex nearest `point` to (N, 3) `targets`."""
    source = int(np.linalg.norm(surface.vertices - point, axis=1).argmin())
    _, face_indices, closest_points = surface.find_closest_points(targets)
    weights = surface.compute_barycentric_weights(face_indices, closest_points)
    distances_mm = surface.compute_geodesic_distances(source)[surface.faces[face_indices]]
    return (weights * distances_mm).sum(axis=1).min()
