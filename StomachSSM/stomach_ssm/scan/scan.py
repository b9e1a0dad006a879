"""The input of a fit: one stomach surface with its landmarks, cut planes and findings."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np

from ..core.arrays import BoolArray, FloatArray, IntArray
from ..core.blas_threads import limit_blas_threads
from ..core.errors import InputError
from ..core.findings import Finding
from ..core.landmarks import LANDMARK_LABELS, Landmarks
from ..geometry.cut_planes import find_abrupt_end_planes, find_largest_cap
from ..geometry.morphology import (
    close_tunnels,
    compute_envelope,
    compute_runs_per_line,
    extract_largest_component,
    fill_cavities,
)
from ..geometry.point_cloud import OrientedPointCloud
from ..geometry.shells import extract_outer_shells, fill_holes
from ..geometry.surface import Surface
from ..geometry.voxels import compute_box_affine, compute_voxel_volume_ml, extract_isosurface
from .checks import (
    CT_NOT_USED_FINDING,
    FLAT_CAP_FINDING,
    IMAGE_EDGE_FINDING,
    LOST_GEOMETRY_CODE,
    NOISE_FINDING,
    NOT_COMPLETED_FINDING,
    OPERATED_FINDING,
    TRUNCATION_CODE,
    check_dropped_components,
    check_filled_fraction,
    check_open_boundaries,
)
from .evidence import NEIGHBOR_PATTERNS, NeighborOrgan, add_unlabeled_gas

MIN_VOXEL_COUNT = 100
# A smaller contact area with the image edge is the end of the stomach, not a truncation.
MIN_CUT_FACE_MM2 = 400.0
# In an image cropped to its labels every stomach touches the edge; 95% do so over less than this.
MIN_CROPPED_CUT_FACE_MM2 = 1400.0
# An image is treated as cropped if the stomach touches this many of its six sides.
_CROPPED_SIDE_COUNT = 4
# Limit on 3 * volume / area. A solid stomach has 17 mm or more.
_MIN_SOLID_RADIUS_MM = 14.0
# Thicker slices leave flat faces on whole stomachs.
_MAX_THIN_SLICE_MM = 5.5
_MAX_CUT_PLANE_COUNT = 2
# A mesh in larger units than mm appears flat everywhere; the fit reports its size instead.
_MIN_CAP_SEARCH_VOLUME_ML = 5.0
_MIN_SURFEL_COUNT = 100
# A cut plane whose unit normal has a larger superior component is an axial slice.
_MIN_AXIAL_COSINE = 0.95
# A line crosses a stomach once or twice, and a mask of only its wall up to four times.
_MAX_RUNS_PER_LINE = 5.0
# Sparse noise has very many connected components, and none with a large fraction of the voxels.
_MAX_COMPONENT_COUNT = 1000
_MIN_LARGEST_COMPONENT_FRACTION = 0.2


@dataclass(frozen=True, eq=False)
class Scan:
    """A closed stomach surface in RAS mm, with the landmarks that the user gave.

    `cut_planes` are the (M, 4) planes at which the stomach is truncated; see `OrientedPointCloud`.
    `is_truncated_at_image_edge` is true if any of them is a side of the image.
    `as_operated` sets `is_operated`, and keeps the unmodified scan in `original_scan`.
    `has_evident_cut` is true if neither thick slices nor an image that is cropped to its
    labels can explain the cut planes. `neighbors` and `surface_with_gas` are the
    evidence that `with_neighbor` and `with_ct` add.
    """

    surface: Surface
    landmarks: Landmarks = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    cut_planes: FloatArray = field(default_factory=lambda: np.empty((0, 4)))
    original_scan: Scan | None = None
    is_operated: bool = False
    is_truncated_at_image_edge: bool = False
    has_evident_cut: bool = False
    has_enforced_landmarks: bool = False
    neighbors: Mapping[str, NeighborOrgan] = field(default_factory=dict)
    surface_with_gas: Surface | None = None

    @classmethod
    @limit_blas_threads()
    def from_mask(
        cls, mask: BoolArray, affine: FloatArray, is_possibly_cropped: bool = False
    ) -> Scan:
        """Mesh the largest connected component of a 3D mask, with its cavities filled.

        `affine` (4, 4) maps voxel indices to RAS mm. The edge of the array is treated as the edge
        of the image, so a stomach that touches it is truncated. Raises InputError if the
        component has fewer than `MIN_VOXEL_COUNT` voxels.
        """
        mask = np.asarray(mask, dtype=bool)
        if not mask.any():
            raise InputError(
                "The segmentation is empty. Segment the stomach first.", code="empty_segmentation"
            )
        box, component, voxel_counts = extract_largest_component(mask)
        if voxel_counts[0] < MIN_VOXEL_COUNT:
            raise InputError(
                f"The largest connected component of the segmentation has {voxel_counts[0]} "
                f"voxels; a stomach needs at least {MIN_VOXEL_COUNT}. Check that the right label "
                "or segment is selected.",
                code="too_few_voxels",
            )
        solid, box_affine = fill_cavities(component), compute_box_affine(affine, box)
        if _is_noise(solid, voxel_counts):
            # Meshing every voxel of noise takes minutes, and the envelope suffices for a report.
            envelope = extract_isosurface(*compute_envelope(solid, box_affine))
            return cls(envelope, findings=(NOISE_FINDING,))

        findings = check_dropped_components(voxel_counts * compute_voxel_volume_ml(affine))
        surface = extract_isosurface(solid, box_affine)
        if _is_hollow(surface):
            closed = close_tunnels(solid)
            findings += check_filled_fraction(np.count_nonzero(solid) / np.count_nonzero(closed))
            solid, surface = closed, extract_isosurface(closed, box_affine)

        touched_side_count = sum(
            (span.start == 0) + (span.stop == size)
            for span, size in zip(box, mask.shape, strict=True)
        )
        is_cropped = is_possibly_cropped or touched_side_count >= _CROPPED_SIDE_COUNT
        min_area_mm2 = MIN_CROPPED_CUT_FACE_MM2 if is_cropped else MIN_CUT_FACE_MM2
        edge_planes = _find_image_edge_planes(solid, box, mask.shape, affine, min_area_mm2)
        slice_thickness_mm = float(np.linalg.norm(affine[:3, :3], axis=0).max())
        scan = cls._from_closed_surface(surface, findings, edge_planes, slice_thickness_mm)
        if not scan.is_truncated and slice_thickness_mm <= _MAX_THIN_SLICE_MM:
            # A few missing slices leave a face that is too small for the search for flat caps.
            end_planes = find_abrupt_end_planes(solid, box_affine)
            if len(end_planes):
                scan = replace(scan, cut_planes=end_planes, findings=(*findings, FLAT_CAP_FINDING))
        if edge_planes:
            is_evident = touched_side_count == 1 and not is_possibly_cropped
        else:
            is_evident = slice_thickness_mm <= _MAX_THIN_SLICE_MM
        return replace(scan, has_evident_cut=scan.is_truncated and is_evident)

    @classmethod
    @limit_blas_threads()
    def from_surface(cls, surface: Surface) -> Scan:
        """Take the largest shell of a mesh in RAS mm, welded, closed and oriented outward.

        Raises InputError if a coordinate is not finite, or if the mesh encloses no volume.
        """
        if not np.isfinite(surface.vertices).all():
            raise InputError(
                "The mesh has coordinates that are NaN or infinite. Export it again.",
                code="non_finite_coordinates",
            )
        shells = extract_outer_shells(surface)
        if not shells:
            raise InputError(
                "The mesh encloses no volume. Export the closed surface of the stomach.",
                code="no_enclosed_volume",
            )
        findings = check_dropped_components(np.array([shell.volume_ml for shell in shells]))
        findings += check_open_boundaries(shells[0])
        return cls._from_closed_surface(fill_holes(shells[0]), findings, [])

    @classmethod
    def _from_closed_surface(
        cls,
        surface: Surface,
        findings: tuple[Finding, ...],
        edge_planes: list[FloatArray],
        slice_thickness_mm: float = 0,
    ) -> Scan:
        """Build a scan whose cut planes are `edge_planes` and those of any large flat caps."""
        full_cloud, cut_planes = _compute_point_cloud(surface), np.reshape(edge_planes, (-1, 4))
        cloud = full_cloud.remove_caps(cut_planes) if edge_planes else full_cloud
        if surface.volume_ml > _MIN_CAP_SEARCH_VOLUME_ML:
            while len(cut_planes) < _MAX_CUT_PLANE_COUNT and len(cloud.points) > _MIN_SURFEL_COUNT:
                cap = find_largest_cap(cloud, slice_thickness_mm)
                if not cap.is_cut_face:
                    break
                cut_planes = np.vstack([cut_planes, cap.plane])
                cloud = full_cloud.remove_caps(cut_planes)
        if not len(cut_planes):
            return cls(surface, findings=findings)
        if len(cloud.points) <= _MIN_SURFEL_COUNT:
            return cls(surface, findings=(*findings, NOT_COMPLETED_FINDING))
        return cls(
            surface,
            findings=(*findings, IMAGE_EDGE_FINDING if edge_planes else FLAT_CAP_FINDING),
            cut_planes=cut_planes,
            is_truncated_at_image_edge=bool(edge_planes),
        )

    def with_landmarks(self, landmarks: Landmarks, enforce: bool = False) -> Scan:
        """Return a copy with `landmarks`, each a (3,) position in RAS mm.

        With `enforce`, the fit uses them even where they contradict the shape.
        Raises InputError for an unknown label or an invalid position.
        """
        positions = {label: np.asarray(point, dtype=float) for label, point in landmarks.items()}
        for label, position in positions.items():
            if label not in LANDMARK_LABELS:
                raise InputError(
                    f"Unknown landmark {label!r}. Use {', '.join(LANDMARK_LABELS)}.",
                    code="unknown_landmark",
                )
            if position.shape != (3,) or not np.isfinite(position).all():
                raise InputError(
                    f"The position of {label} is not three finite numbers. Place it again.",
                    code="invalid_landmark_position",
                )
        return replace(self, landmarks=positions, has_enforced_landmarks=enforce)

    def with_neighbor(self, name: str, mask: BoolArray, affine: FloatArray) -> Scan:
        """Return a copy that knows the 3D `mask` of the oesophagus, the duodenum or the liver.

        `affine` (4, 4) maps its voxel indices to RAS mm. Raises InputError for another `name`.
        """
        if name not in NEIGHBOR_PATTERNS:
            raise InputError(
                f"Unknown neighbor {name!r}. Use {', '.join(NEIGHBOR_PATTERNS)}.",
                code="unknown_neighbor",
            )
        organ = NeighborOrgan.from_mask(mask, affine)
        return (
            replace(self, neighbors={**self.neighbors, name: organ}) if len(organ.points) else self
        )

    def with_ct(self, ct: np.ndarray, affine: FloatArray) -> Scan:
        """Return a copy that knows any gas which the `ct`, in HU, shows to be left unlabeled.

        `affine` (4, 4) maps its voxel indices to RAS mm. A CT of another region gives a note.
        """
        indices = np.linalg.solve(affine, [*self.surface.center, 1])[:3]
        if ((indices < 0) | (indices > np.array(ct.shape) - 1)).any():
            return replace(self, findings=(*self.findings, CT_NOT_USED_FINDING))
        return replace(self, surface_with_gas=add_unlabeled_gas(self.surface, ct, affine))

    def without_cut_planes(self) -> Scan:
        """Return a copy whose flat faces are treated as the stomach's own surface."""
        if not self.is_truncated:
            return self
        return replace(
            self,
            findings=tuple(found for found in self.findings if found.code != TRUNCATION_CODE),
            cut_planes=self.cut_planes[:0],
            is_truncated_at_image_edge=False,
            has_evident_cut=False,
        )

    def as_operated(self) -> Scan:
        """Return a copy marked as operated. It is not completed: a flat cap is a staple line."""
        if self.is_operated:
            return self
        findings = [OPERATED_FINDING]
        for finding in self.findings:
            if finding.code != TRUNCATION_CODE or not self.is_truncated:
                findings.append(finding)
            elif self.is_truncated_at_image_edge:
                findings.append(NOT_COMPLETED_FINDING)
        return replace(
            self,
            findings=tuple(findings),
            cut_planes=self.cut_planes[:0],
            original_scan=self,
            is_operated=True,
            is_truncated_at_image_edge=False,
        )

    @cached_property
    def full_point_cloud(self) -> OrientedPointCloud:
        """The surfels of the whole surface, including the caps on the cut planes."""
        return _compute_point_cloud(self.surface)

    @cached_property
    def point_cloud(self) -> OrientedPointCloud:
        """The surfels that are fitted: all except the caps on the cut planes."""
        if self.is_truncated:
            return self.full_point_cloud.remove_caps(self.cut_planes)
        return self.full_point_cloud

    @property
    def has_lost_geometry(self) -> bool:
        """Whether the file's voxel size is in doubt, so that the shape cannot be judged."""
        return any(finding.code == LOST_GEOMETRY_CODE for finding in self.findings)

    @property
    def is_truncated(self) -> bool:
        """Whether the scan has a cut plane, beyond which the fit completes it."""
        return bool(len(self.cut_planes))

    @property
    def is_truncated_by_scanner(self) -> bool:
        """Whether a cut plane is axial or at the image edge. Any other may be a staple line."""
        has_axial_plane = bool((np.abs(self.cut_planes[:, 2]) > _MIN_AXIAL_COSINE).any())
        return self.is_truncated_at_image_edge or has_axial_plane


@lru_cache(maxsize=1)
@limit_blas_threads()
def _compute_point_cloud(surface: Surface) -> OrientedPointCloud:
    """Cached, because the cap search and the subsequent fit use the same surfels."""
    return OrientedPointCloud.from_surface(surface)


def _is_noise(largest_component: BoolArray, voxel_counts: IntArray) -> bool:
    return compute_runs_per_line(largest_component) > _MAX_RUNS_PER_LINE or (
        len(voxel_counts) > _MAX_COMPONENT_COUNT
        and voxel_counts[0] < _MIN_LARGEST_COMPONENT_FRACTION * voxel_counts.sum()
    )


def _is_hollow(surface: Surface) -> bool:
    # A closed triangle mesh of genus 0 has 2 V - F = 4.
    has_tunnels = 2 * len(surface.vertices) - len(surface.faces) < 4
    return has_tunnels or 3000 * surface.volume_ml / surface.area_mm2 < _MIN_SOLID_RADIUS_MM


def _find_image_edge_planes(
    component: BoolArray,
    box: tuple[slice, ...],
    grid_shape: tuple[int, ...],
    affine: FloatArray,
    min_area_mm2: float,
) -> list[FloatArray]:
    """Return the (4,) plane of each image side that `component` touches over `min_area_mm2`."""
    planes, ras_to_index = [], np.linalg.inv(affine)
    for axis, (span, size) in enumerate(zip(box, grid_shape, strict=True)):
        voxel_face_mm2 = np.linalg.norm(np.cross(*np.delete(affine[:3, :3].T, axis, axis=0)))
        for slice_index, direction, edge_coordinate, is_at_edge in (
            (0, -1, -0.5, span.start == 0),
            (-1, 1, size - 0.5, span.stop == size),
        ):
            if not is_at_edge:
                continue
            if component.take(slice_index, axis=axis).sum() * voxel_face_mm2 >= min_area_mm2:
                plane = direction * (ras_to_index[axis] - [0, 0, 0, edge_coordinate])
                planes.append(plane / np.linalg.norm(plane[:3]))
    return planes
