"""A generalized cylinder around the stomach's spine, which poses the joints."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from ..core.arrays import FloatArray, compute_row_norms, cross_rows, dot_rows, normalize_rows

# Spine positions run from 0 at the fundus to 1 at the pylorus. This one stays at the anchor.
BODY_SPINE_POSITION = 0.35


@dataclass(frozen=True, eq=False)
class Tube:
    """N cross-sections along the spine, each with three axes; the axis arrays are (N, 3).

    `tangents` are the steps between sections in mm. `outward_axes` point to the greater curvature
    and `forward_axes` to the anterior wall; their norms are the width and the depth relative to the
    template. `anchor` is the spine's point at `BODY_SPINE_POSITION`.
    """

    tangents: FloatArray
    outward_axes: FloatArray
    forward_axes: FloatArray
    anchor: FloatArray

    @classmethod
    def from_spine(cls, spine: FloatArray, anterior_axis: FloatArray) -> Tube:
        """Return the tube of unit width and depth around an (N, 3) `spine`."""
        tangents = np.gradient(spine, axis=0)
        outward = normalize_rows(
            cross_rows(np.broadcast_to(anterior_axis, tangents.shape), tangents)
        )
        return cls(
            tangents,
            outward,
            cross_rows(normalize_rows(tangents), outward),
            spine[round(BODY_SPINE_POSITION * len(spine))],
        )

    @cached_property
    def spine_positions(self) -> FloatArray:
        """The (N,) normalized positions of the sections, from 0 to 1."""
        return np.linspace(0, 1, len(self.tangents))

    @cached_property
    def centers(self) -> FloatArray:
        """The (N, 3) centers of the sections in RAS mm."""
        line = np.cumsum(self.tangents, axis=0) - self.tangents / 2
        return line - line[round(BODY_SPINE_POSITION * len(line))] + self.anchor

    def compute_smoothstep(self, start: float, end: float) -> FloatArray:
        """Return (N,) weights from 0 at `start` to 1 at `end`, which may precede `start`."""
        fraction = ((self.spine_positions - start) / (end - start)).clip(0, 1)
        return fraction * fraction * (3 - 2 * fraction)

    def scale_sections(
        self,
        length: FloatArray | float = 1,
        width: FloatArray | float = 1,
        depth: FloatArray | float = 1,
    ) -> Tube:
        """Return the tube with its three axes scaled, each by a scalar or by (N,) factors."""
        axes_and_factors = (
            (self.tangents, length),
            (self.outward_axes, width),
            (self.forward_axes, depth),
        )
        tangents, outward, forward = (
            (vectors.T * factor).T for vectors, factor in axes_and_factors
        )
        return Tube(tangents, outward, forward, self.anchor)

    def rotate_sections(self, rotation_vectors: FloatArray) -> Tube:
        """Return the tube with its sections rotated by (N, 3) `rotation_vectors` in radians."""
        rotations = Rotation.from_rotvec(rotation_vectors).as_matrix()
        tangents, outward, forward = np.einsum(
            "nij,knj->kni", rotations, [self.tangents, self.outward_axes, self.forward_axes]
        )
        return Tube(tangents, outward, forward, self.anchor)

    def displace_spine(self, offsets_mm: FloatArray) -> Tube:
        """Return the tube with its spine moved by (N, 3) `offsets_mm`; sections stay normal."""
        tangents = self.tangents + np.gradient(offsets_mm, axis=0)
        old_directions, new_directions = normalize_rows(self.tangents), normalize_rows(tangents)
        axes = cross_rows(old_directions, new_directions)
        angles = np.arctan2(compute_row_norms(axes), dot_rows(old_directions, new_directions))
        anchor = self.anchor + offsets_mm[round(BODY_SPINE_POSITION * len(tangents))]
        return replace(
            self.rotate_sections(normalize_rows(axes) * angles[:, None]),
            tangents=tangents,
            anchor=anchor,
        )
