"""The paper's optimization on PyTorch3D: Adam with annealing, over a batch of B cases.

This script can run in another Python (3.9 or newer), so it imports nothing from stomach_ssm.
torch_optimizer.py sends the arrays, weights and schedule. docs/method.md gives the energy.
A `scan` is a (B, N, 7) tensor of surfels: position, normal and area weight.
"""

from __future__ import annotations

import io
import json
import os
import queue
import sys
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from pytorch3d.ops import knn_gather, knn_points
from pytorch3d.structures import Meshes
from pytorch3d.transforms import axis_angle_to_matrix
from torch import Tensor
from torch.nn.functional import normalize

Arrays = dict[str, Tensor]
Settings = dict[str, Any]
# Returns the (B,) energies at the current parameters, for fixed correspondences.
EnergyFunction = Callable[[], Tensor]
# Finds the correspondences with a scan, and returns their energy function at a stage's weights.
EnergyBuilder = Callable[[Tensor, Settings], EnergyFunction]

_ADAM_BETAS = (0.85, 0.99)
# The learning rate decreases linearly by this fraction during each stage.
_LEARNING_RATE_DECAY = 0.8
# These two must equal those of torch_process.py.
_RESPONSE_MAGIC = b"SSM\n"
_LENGTH_BYTE_COUNT = 8


def optimize_shapes(request: Settings, arrays: Arrays) -> Arrays:
    """Minimize equation 6. Returns (B, K) beta, (B, 3) theta and gamma, and (B,) energy."""
    mean, basis = arrays["mean"], arrays["basis"].flatten(0, 1)
    tangent_operator = torch.sparse_coo_tensor(
        arrays["tangent_indices"], arrays["tangent_values"], (2 * len(mean), len(mean))
    )
    # Adam's step size is the same for all parameters, so each is scaled to mm of displacement.
    mm_per_sd, mm_per_radian = basis.norm(dim=0) / len(mean) ** 0.5, mean.std(dim=0).norm()
    beta_mm = (arrays["beta"] * mm_per_sd).requires_grad_()
    batch_size = len(beta_mm)
    theta_mm, gamma = (mean.new_zeros(batch_size, 3, requires_grad=True) for _ in range(2))

    def compute_vertices() -> Tensor:
        unposed = mean + ((beta_mm / mm_per_sd) @ basis.T).view(batch_size, -1, 3)
        return unposed @ axis_angle_to_matrix(theta_mm / mm_per_radian).mT + gamma[:, None]

    def build_energy(scan: Tensor, stage: Settings) -> EnergyFunction:
        point_count, vertices = min(stage["point_count"], len(mean)), compute_vertices()
        points = vertices[:, :point_count]
        tangents = torch.stack([tangent_operator @ case for case in vertices])[:, : 2 * point_count]
        area_vectors = torch.cross(tangents[:, ::2], tangents[:, 1::2], dim=2)
        areas, normals = area_vectors.norm(dim=2), normalize(area_vectors, dim=2)
        features = _build_features(points, normals, stage)
        surfels = _gather_paired_surfels(features, scan, stage)
        nearest_indices = _find_nearest_model_points(features, scan, stage)
        point_indices = torch.arange(point_count).to(nearest_indices).expand(batch_size, -1)
        vertex_indices = torch.cat([point_indices, nearest_indices], 1)
        pair_normals = normalize(surfels[..., 3:6] + _gather_rows(normals, vertex_indices), dim=2)
        observed_areas = torch.where(_compute_observed_mask(points, arrays), areas, 0.0)
        weights = torch.cat([observed_areas / areas.sum(1, keepdim=True), scan[..., 6]], 1)

        def compute_energy() -> Tensor:
            vertices = compute_vertices()
            offsets = surfels[..., :3] - _gather_rows(vertices, vertex_indices)
            return (
                _compute_data_term(offsets, pair_normals, weights, stage)
                + _compute_landmark_term(vertices, arrays, stage)
                + stage["prior_weight"] * (beta_mm / mm_per_sd).square().sum(1)
            )

        return compute_energy

    energy = _run_schedule([beta_mm, theta_mm, gamma], build_energy, request, arrays)
    return {
        "beta": beta_mm / mm_per_sd,
        "theta": theta_mm / mm_per_radian,
        "gamma": gamma,
        "energy": energy,
    }


def refine_surfaces(request: Settings, arrays: Arrays) -> Arrays:
    """Minimize equations 3 to 5. Returns (B, V, 3) displacement in mm, and (B,) energy."""
    model_vertices, faces = arrays["model_vertices"], arrays["faces"]
    batch_size, vertex_count = model_vertices.shape[:2]
    edge_starts, edge_ends = Meshes(model_vertices[:1], faces[None]).edges_packed().T
    displacement = torch.zeros_like(model_vertices, requires_grad=True)

    def build_energy(scan: Tensor, stage: Settings) -> EnergyFunction:
        vertices = model_vertices + displacement
        meshes = Meshes(vertices, faces.expand(batch_size, -1, -1))
        normals, face_normals = meshes.verts_normals_padded(), meshes.faces_normals_padded()
        surfels = _gather_paired_surfels(_build_features(vertices, normals, stage), scan, stage)
        face_features = _build_features(vertices[:, faces].mean(2), face_normals, stage)
        face_indices = _find_nearest_model_points(face_features, scan, stage)
        corner_indices = faces[face_indices].flatten(1)

        def gather_corners(vertices: Tensor) -> Tensor:
            return _gather_rows(vertices, corner_indices).view(batch_size, -1, 3, 3)

        corner_weights = _compute_barycentric_weights(gather_corners(vertices), scan[..., :3])
        model_normals = torch.cat([normals, _gather_rows(face_normals, face_indices)], 1)
        pair_normals = normalize(surfels[..., 3:6] + model_normals, dim=2)
        vertex_weights = _compute_observed_mask(vertices, arrays) / vertex_count
        weights = torch.cat([vertex_weights, scan[..., 6]], 1)

        def compute_energy() -> Tensor:
            vertices = model_vertices + displacement
            face_points = (gather_corners(vertices) * corner_weights[..., None]).sum(2)
            squared_distances = displacement.square().sum(2)
            coupling = _compute_charbonnier(squared_distances, stage["epsilon_mm"]).mean(1)
            start_displacements = displacement.index_select(1, edge_starts)
            edge_changes = start_displacements - displacement.index_select(1, edge_ends)
            offsets = surfels[..., :3] - torch.cat([vertices, face_points], 1)
            return (
                _compute_data_term(offsets, pair_normals, weights, stage)
                + _compute_landmark_term(vertices, arrays, stage)
                + request["coupling_weight"] * coupling
                + stage["prior_weight"] * edge_changes.square().sum((1, 2)) / vertex_count
            )

        return compute_energy

    energy = _run_schedule([displacement], build_energy, request, arrays)
    return {"displacement": displacement, "energy": energy}


def _run_schedule(
    parameters: list[Tensor], build_energy: EnergyBuilder, request: Settings, arrays: Arrays
) -> Tensor:
    """Alternate correspondence updates with Adam steps, and return the final (B,) energies."""
    adam = request["adam"]
    for stage_index, stage in enumerate(request["schedule"]):
        scan = arrays[f"scan_{stage_index}"]
        update_count = stage["iteration_count"] * adam["correspondence_update_count"]
        step_count = update_count * adam["steps_per_update"]
        # A stage with a larger epsilon is coarser, and takes longer steps.
        initial_rate = adam["learning_rate_factor"] * stage["epsilon_mm"]
        optimizer = torch.optim.Adam(parameters, betas=_ADAM_BETAS)
        for step_index in range(step_count):
            if step_index % adam["steps_per_update"] == 0:
                with torch.no_grad():
                    compute_energy = build_energy(scan, stage)
            decay = _LEARNING_RATE_DECAY * step_index / step_count
            optimizer.param_groups[0]["lr"] = initial_rate * (1 - decay)
            optimizer.zero_grad()
            compute_energy().sum().backward()
            optimizer.step()
    with torch.no_grad():
        return build_energy(scan, stage)()


def _compute_data_term(
    offsets: Tensor, normals: Tensor, weights: Tensor, stage: Settings
) -> Tensor:
    plane_terms = _compute_charbonnier((offsets * normals).sum(2).square(), stage["epsilon_mm"])
    return (weights * (plane_terms + stage["point_weight"] * offsets.square().sum(2))).sum(1)


def _compute_landmark_term(vertices: Tensor, arrays: Arrays, stage: Settings) -> Tensor:
    offsets = vertices[:, arrays["landmark_vertices"]] - arrays["targets"]
    return stage["landmark_weight"] * (arrays["landmark_weights"] * offsets.square().sum(2)).sum(1)


def _compute_observed_mask(points: Tensor, arrays: Arrays) -> Tensor:
    planes = arrays["cut_planes"]
    return (points @ planes[..., :3].mT + planes[:, None, :, 3] < 0).all(2)


def _compute_charbonnier(squared_residuals: Tensor, epsilon_mm: float) -> Tensor:
    return (squared_residuals + epsilon_mm**2).sqrt() - epsilon_mm


def _build_features(points: Tensor, normals: Tensor, stage: Settings) -> Tensor:
    return torch.cat([points, stage["normal_scale_mm"] * normals], 2)


def _gather_paired_surfels(model_features: Tensor, scan: Tensor, stage: Settings) -> Tensor:
    """Return the surfel nearest to each model point, followed by all surfels of `scan`."""
    scan_features = _build_features(scan[..., :3], scan[..., 3:6], stage)
    surfel_counts = (scan[..., 6] > 0).sum(1)
    nearest_indices = knn_points(model_features, scan_features, lengths2=surfel_counts).idx
    return torch.cat([knn_gather(scan, nearest_indices)[:, :, 0], scan], 1)


def _find_nearest_model_points(model_features: Tensor, scan: Tensor, stage: Settings) -> Tensor:
    scan_features = _build_features(scan[..., :3], scan[..., 3:6], stage)
    return knn_points(scan_features, model_features).idx[..., 0]


def _gather_rows(values: Tensor, indices: Tensor) -> Tensor:
    return values.gather(1, indices[..., None].expand(-1, -1, values.shape[2]))


def _compute_barycentric_weights(corners: Tensor, points: Tensor) -> Tensor:
    """Return (B, N, 3) weights of (B, N, 3, 3) `corners`, clamped to each triangle's interior."""
    offsets = corners - points[:, :, None]
    area_vectors = torch.cross(offsets.roll(-1, 2), offsets.roll(-2, 2), dim=3)
    total = area_vectors.sum(2, keepdim=True)
    weights = ((area_vectors * total).sum(3) / total.square().sum(3)).nan_to_num().clamp(1e-6, 1)
    return weights / weights.sum(2, keepdim=True)


def _read_requests(requests: queue.Queue[bytes]) -> None:
    """Queue the requests from stdin. It runs on a thread, to exit as soon as the parent does."""
    while length_prefix := sys.stdin.buffer.read(_LENGTH_BYTE_COUNT):
        requests.put(sys.stdin.buffer.read(int.from_bytes(length_prefix, "little")))
    os._exit(0)


def _select_device(requested_device: str) -> str:
    if requested_device != "cpu" and torch.cuda.is_available():
        return "cuda"
    if requested_device == "cuda":
        sys.exit("PyTorch finds no CUDA device; set `device` to cpu")
    return "cpu"


def _serve_requests(device: str) -> None:
    # The caller runs one such process per CPU.
    torch.set_num_threads(1)
    # Printed text must not corrupt the responses.
    response_stream, sys.stdout = sys.stdout.buffer, sys.stderr
    requests: queue.Queue[bytes] = queue.Queue()
    threading.Thread(target=_read_requests, args=(requests,), daemon=True).start()
    handlers = {"shape": optimize_shapes, "refinement": refine_surfaces}
    dtypes = {"f": torch.float32, "i": torch.int64}
    while True:
        entries = dict(np.load(io.BytesIO(requests.get())))
        request = json.loads(str(entries.pop("request")))
        arrays = {
            name: torch.as_tensor(values, dtype=dtypes[values.dtype.kind], device=device)
            for name, values in entries.items()
        }
        result = handlers[request["job"]](request, arrays)
        archive = io.BytesIO()
        np.savez(archive, **{name: value.detach().cpu().numpy() for name, value in result.items()})
        length_prefix = archive.tell().to_bytes(_LENGTH_BYTE_COUNT, "little")
        response_stream.write(_RESPONSE_MAGIC + length_prefix + archive.getvalue())
        response_stream.flush()


if __name__ == "__main__":
    _serve_requests(_select_device(sys.argv[1]))
