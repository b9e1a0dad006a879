"""Model-free refinement: optimization of every vertex, coupled to the shape-space fit."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from scipy.spatial import KDTree

from ..core.arrays import FloatArray, IntArray, compute_row_norms, dot_rows, normalize_rows
from ..core.landmarks import Landmarks
from ..geometry.point_cloud import OrientedPointCloud
from ..geometry.surface import Surface
from ..model.anatomy import Anatomy
from .energy import (
    COUPLING_WEIGHT,
    LANDMARK_WEIGHTS,
    AnnealingStage,
    compute_charbonnier,
    compute_data_term,
)

_CG_MAX_ITERATIONS = 12
_CG_RELATIVE_TOLERANCE = 0.01
# An approximate nearest neighbor may be this fraction farther than the exact one.
_NEIGHBOR_TOLERANCE = 0.3


def refine_surface(
    model_surface: Surface,
    anatomy: Anatomy,
    point_cloud: OrientedPointCloud,
    landmarks: Landmarks,
    schedule: Iterable[AnnealingStage],
) -> Surface:
    """Minimize the refinement energy over all vertices, starting from `model_surface`."""
    surface = model_surface
    for stage in schedule:
        scan = downsample_for_stage(point_cloud, stage)
        scan_tree = _build_tree(scan.points, scan.normals, stage)
        for _ in range(stage.iteration_count):
            step = _compute_step(surface, model_surface, anatomy, scan, scan_tree, landmarks, stage)
            surface = surface.with_vertices(surface.vertices + step)
    return surface


def downsample_for_stage(
    point_cloud: OrientedPointCloud, stage: AnnealingStage
) -> OrientedPointCloud:
    """Downsample `point_cloud` to about `stage.point_count` surfels, if it has more."""
    if stage.point_count >= len(point_cloud.points):
        return point_cloud
    return point_cloud.downsample_on_grid(stage.point_count)


def compute_refinement_energy(
    surface: Surface,
    model_surface: Surface,
    anatomy: Anatomy,
    point_cloud: OrientedPointCloud,
    landmarks: Landmarks,
    stage: AnnealingStage,
) -> float:
    """Return the energy per vertex that `refine_surface` minimizes.

    It is the reference against which the PyTorch3D optimizer is tested.
    """
    scan, vertices = downsample_for_stage(point_cloud, stage), surface.vertices
    scan_tree = _build_tree(scan.points, scan.normals, stage)
    interpolation, surfel_indices, normals = _find_correspondences(surface, scan, scan_tree, stage)
    offsets = scan.points[surfel_indices] - interpolation @ vertices
    weights = np.append(scan.compute_observed_mask(vertices) / len(vertices), scan.weights)
    positions = anatomy.get_landmark_positions(vertices)
    landmark_term = sum(
        LANDMARK_WEIGHTS[label] * np.sum((target - positions[label]) ** 2)
        for label, target in landmarks.items()
    )
    displacements = vertices - model_surface.vertices
    distances_mm = compute_row_norms(displacements)
    coupling_terms = compute_charbonnier(distances_mm, stage.epsilon_mm) - stage.epsilon_mm
    roughness_terms = dot_rows(displacements, anatomy.topology.laplacian @ displacements)
    return float(
        compute_data_term(offsets, normals, weights, stage)
        + stage.landmark_weight * landmark_term
        + COUPLING_WEIGHT * coupling_terms.mean()
        + stage.prior_weight * roughness_terms.mean()
    )


def _compute_step(
    surface: Surface,
    model_surface: Surface,
    anatomy: Anatomy,
    scan: OrientedPointCloud,
    scan_tree: KDTree,
    landmarks: Landmarks,
    stage: AnnealingStage,
) -> FloatArray:
    """Return one (V, 3) Gauss-Newton step, solved by preconditioned conjugate gradients."""
    vertices, vertex_count = surface.vertices, len(surface.vertices)
    interpolation, surfel_indices, normals = _find_correspondences(surface, scan, scan_tree, stage)
    offsets = scan.points[surfel_indices] - interpolation @ vertices
    vertex_weights = scan.compute_observed_mask(vertices).astype(float)
    pair_weights = np.append(vertex_weights, vertex_count * scan.weights)
    residuals = dot_rows(offsets, normals)
    plane_weights = pair_weights / (2 * compute_charbonnier(residuals, stage.epsilon_mm))
    jacobian = _build_normal_jacobian(interpolation, normals)
    jacobian_transpose = jacobian.T

    displacements = vertices - model_surface.vertices
    coupling_weights = COUPLING_WEIGHT / (
        2 * compute_charbonnier(compute_row_norms(displacements), stage.epsilon_mm)
    )
    roughness_operator = stage.prior_weight * anatomy.topology.laplacian
    diagonal = stage.point_weight * (interpolation.T @ pair_weights) + coupling_weights
    right_hand_side = (
        (jacobian_transpose @ (plane_weights * residuals)).reshape(-1, 3)
        + stage.point_weight * (interpolation.T @ (pair_weights[:, None] * offsets))
        - coupling_weights[:, None] * displacements
        - roughness_operator @ displacements
    )
    for label, target in landmarks.items():
        index = anatomy.landmark_vertices[label]
        weight = vertex_count * stage.landmark_weight * LANDMARK_WEIGHTS[label]
        diagonal[index] += weight
        right_hand_side[index] += weight * (target - vertices[index])
    isotropic_hessian = roughness_operator + sparse.diags_array(diagonal)

    def apply_hessian(vector: FloatArray) -> FloatArray:
        plane_product = jacobian_transpose @ (plane_weights * (jacobian @ vector))
        return plane_product + (isotropic_hessian @ vector.reshape(-1, 3)).ravel()

    # A vertex is much stiffer along its normal than tangentially, so two scales per vertex suffice.
    tangential_scales = 1 / isotropic_hessian.diagonal()
    normal_scales = 1 / (isotropic_hessian.diagonal() + interpolation.T @ plane_weights)

    def apply_preconditioner(vector: FloatArray) -> FloatArray:
        rows = vector.reshape(-1, 3)
        corrections = (normal_scales - tangential_scales) * dot_rows(rows, surface.normals)
        return (tangential_scales[:, None] * rows + corrections[:, None] * surface.normals).ravel()

    shape = (vertices.size, vertices.size)
    step, _ = cg(
        LinearOperator(shape, apply_hessian, dtype=float),
        right_hand_side.ravel(),
        rtol=_CG_RELATIVE_TOLERANCE,
        maxiter=_CG_MAX_ITERATIONS,
        M=LinearOperator(shape, apply_preconditioner, dtype=float),
    )
    return step.reshape(-1, 3)


def _find_correspondences(
    surface: Surface, scan: OrientedPointCloud, scan_tree: KDTree, stage: AnnealingStage
) -> tuple[sparse.csr_array, IntArray, FloatArray]:
    """Pair each vertex with a surfel, then each surfel with a point inside a triangle.

    Returns the (N, V) matrix that interpolates the paired points from the vertices, the (N,)
    surfel indices, and the (N, 3) mean unit normals.
    """
    vertex_count, face_normals = len(surface.vertices), normalize_rows(surface.area_vectors)
    vertex_features = _build_features(surface.vertices, surface.normals, stage)
    nearest_surfels = scan_tree.query(vertex_features, eps=_NEIGHBOR_TOLERANCE)[1]
    face_tree = _build_tree(surface.face_centers, face_normals, stage)
    scan_features = _build_features(scan.points, scan.normals, stage)
    nearest_faces = face_tree.query(scan_features, eps=_NEIGHBOR_TOLERANCE)[1]
    weights = surface.compute_barycentric_weights(nearest_faces, scan.points)
    row_starts = np.arange(0, weights.size + 1, 3)
    face_rows = sparse.csr_array(
        (weights.ravel(), surface.faces[nearest_faces].ravel(), row_starts),
        (len(nearest_faces), vertex_count),
    )
    vertex_rows = sparse.eye_array(vertex_count, format="csr")
    interpolation = sparse.vstack([vertex_rows, face_rows], format="csr")
    surfel_indices = np.append(nearest_surfels, np.arange(len(nearest_faces)))
    surface_normals = np.vstack([surface.normals, face_normals[nearest_faces]])
    normals = normalize_rows(surface_normals + scan.normals[surfel_indices])
    return interpolation, surfel_indices, normals


def _build_normal_jacobian(
    interpolation: sparse.csr_array, normals: FloatArray
) -> sparse.csr_array:
    """Return the (N, 3V) derivatives of the points along their `normals` by the vertices."""
    values = interpolation.data[:, None] * np.repeat(normals, np.diff(interpolation.indptr), axis=0)
    columns = 3 * interpolation.indices[:, None] + np.arange(3)
    shape = (interpolation.shape[0], 3 * interpolation.shape[1])
    return sparse.csr_array((values.ravel(), columns.ravel(), 3 * interpolation.indptr), shape)


def _build_features(points: FloatArray, normals: FloatArray, stage: AnnealingStage) -> FloatArray:
    return np.hstack([points, stage.normal_scale_mm * normals])


def _build_tree(points: FloatArray, normals: FloatArray, stage: AnnealingStage) -> KDTree:
    return KDTree(_build_features(points, normals, stage), balanced_tree=False, compact_nodes=False)
