"""Reads the selected segment or model node without modifying it."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util.numpy_support import vtk_to_numpy

from stomach_ssm.core.arrays import BoolArray, FloatArray
from stomach_ssm.core.errors import InputError
from stomach_ssm.geometry.polydata import convert_polydata_to_surface
from stomach_ssm.geometry.surface import Surface
from stomach_ssm.geometry.voxels import compute_bounding_box, extract_isosurface, translate_affine

from .parameter_node import Node
from .transforms import get_node_to_world_matrix, transform_from_world, transform_to_world

_LABELMAP_REPRESENTATION = "Binary labelmap"


@dataclass(frozen=True, eq=False)
class StomachInput:
    """Either a `mask` with its index-to-node `affine`, or a `mesh` in the node's coordinates."""

    node: Node
    mask: BoolArray | None = None
    affine: FloatArray | None = None
    mesh: Surface | None = None

    @classmethod
    def from_node(cls, node: Node, segment_id: str, ct: Node) -> StomachInput:
        """Read a model node, or one segment. Raises InputError if it is empty.

        `ct` may be None. It tells where the field of view truncates the segment.
        """
        if node.IsA("vtkMRMLModelNode"):
            return cls._from_polydata(node, node.GetPolyData())
        segmentation = node.GetSegmentation()
        if segmentation.GetSourceRepresentationName() != _LABELMAP_REPRESENTATION:
            mesh = vtk.vtkPolyData()
            logic = slicer.vtkSlicerSegmentationsModuleLogic
            logic.GetSegmentClosedSurfaceRepresentation(node, segment_id, mesh, False)
            return cls._from_polydata(node, mesh)
        mask, affine = _read_segment_mask(segmentation.GetSegment(segment_id))
        margins = _compute_margins(node, mask.shape, affine, ct)
        return cls(
            node, np.pad(mask, margins), translate_affine(affine, [-low for low, _high in margins])
        )

    @classmethod
    def _from_polydata(cls, node: Node, polydata: vtk.vtkPolyData | None) -> StomachInput:
        mesh = convert_polydata_to_surface(polydata or vtk.vtkPolyData())
        if not len(mesh.faces):
            raise InputError(
                _("The chosen stomach has no surface. Choose another."), code="empty_surface"
            )
        return cls(node, mesh=mesh)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return `mask` and `affine`, or `vertices` and `faces`, in world RAS, mm.

        A mask becomes a mesh only under a non-linear transform.
        """
        mesh = self.mesh
        if mesh is None:
            assert self.mask is not None and self.affine is not None
            if (matrix := get_node_to_world_matrix(self.node)) is not None:
                return {"mask": self.mask, "affine": matrix @ self.affine}
            mesh = extract_isosurface(self.mask, self.affine)
        return {"vertices": transform_to_world(self.node, mesh.vertices), "faces": mesh.faces}

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the content, without its position. Saving the scene preserves it."""
        if self.mesh is None:
            return hashlib.sha256(np.ascontiguousarray(self.mask).tobytes()).hexdigest()
        # Adding zero normalizes -0, whose sign a round trip through LPS does not preserve.
        return hashlib.sha256((self.mesh.vertices.astype(np.float32) + 0).tobytes()).hexdigest()

    def compute_probe_points(self) -> FloatArray:
        """Return up to 27 world positions, shape (N, 3), that move if any transform changes."""
        return transform_to_world(self.node, self._local_probe_points)

    @cached_property
    def _local_probe_points(self) -> FloatArray:
        if self.mesh is not None:
            return self.mesh.vertices[:: len(self.mesh.vertices) // 27 + 1]
        assert self.mask is not None and self.affine is not None
        indices = np.array(list(product((0, 0.5, 1), repeat=3))) * self.mask.shape
        return indices @ self.affine[:3, :3].T + self.affine[:3, 3]


def get_content_mtime(node: Node, segment_id: str) -> tuple[int, int]:
    """Return a value that changes whenever the segment or the mesh may have changed."""
    if node.IsA("vtkMRMLModelNode"):
        return node.GetMesh().GetMTime() if node.GetMesh() else 0, 0
    segment = node.GetSegmentation().GetSegment(segment_id)
    source = segment.GetRepresentation(node.GetSegmentation().GetSourceRepresentationName())
    return source.GetMTime() if source else 0, segment.GetLabelValue()


def _read_segment_mask(segment: Node) -> tuple[BoolArray, FloatArray]:
    image = segment.GetRepresentation(_LABELMAP_REPRESENTATION)
    mask = np.zeros((0, 0, 0), dtype=bool)
    if image and not image.IsEmpty() and image.GetPointData().GetScalars():
        # Segments share a layer, each with its own value.
        voxels = vtk_to_numpy(image.GetPointData().GetScalars())
        mask = voxels.reshape(image.GetDimensions(), order="F") == segment.GetLabelValue()
    if not mask.any():
        raise InputError(_("The segment is empty. Draw the stomach first."), code="empty_segment")
    matrix, box = vtk.vtkMatrix4x4(), compute_bounding_box(mask)
    image.GetImageToWorldMatrix(matrix)
    corner = [
        extent_start + axis_slice.start
        for extent_start, axis_slice in zip(image.GetExtent()[::2], box, strict=True)
    ]
    return mask[box], translate_affine(slicer.util.arrayFromVTKMatrix(matrix), corner)


def _compute_margins(
    node: Node, shape: tuple[int, ...], affine: FloatArray, ct: Node
) -> list[tuple[int, int]]:
    """Return one voxel of padding per side, but none at the CT's boundary, which marks a cut."""
    if not ct or not ct.GetImageData():
        return [(0, 0)] * 3
    neighbor_indices = np.tile((np.array(shape) - 1) / 2, (3, 2, 1))
    for axis in range(3):
        neighbor_indices[axis, :, axis] = -1, shape[axis]
    ras_to_ijk = vtk.vtkMatrix4x4()
    ct.GetRASToIJKMatrix(ras_to_ijk)
    matrix = slicer.util.arrayFromVTKMatrix(ras_to_ijk)
    ct_points = transform_from_world(
        ct,
        transform_to_world(node, neighbor_indices.reshape(6, 3) @ affine[:3, :3].T + affine[:3, 3]),
    )
    indices = np.rint(ct_points @ matrix[:3, :3].T + matrix[:3, 3])
    is_inside = ((indices >= 0) & (indices < ct.GetImageData().GetDimensions())).all(axis=1)
    return [(int(low), int(high)) for low, high in is_inside.reshape(3, 2)]
