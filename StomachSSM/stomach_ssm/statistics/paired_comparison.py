"""The result type of comparisons, and the paired comparison of two fits of one patient."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..core.arrays import FloatArray, compute_row_norms
from ..core.errors import InputError
from ..core.findings import Finding, Verdict, compute_verdict, sort_by_severity
from ..fitting.subject import Subject
from ..geometry.pose import Pose
from ..geometry.surface import Surface
from ..measurement.calibre import CalibreProfile
from ..measurement.definitions import MEASUREMENT_DEFINITIONS

_ICP_POINT_COUNT = 600
_ICP_ITERATION_COUNT = 40
_ICP_INLIER_FRACTION = 0.4


@dataclass(frozen=True, eq=False)
class Comparison:
    """The differences between two fits or two groups.

    `vertex_arrays` are (V,) values on the first of `surfaces`; "displacement" is the outward
    distance to the second in mm. `rows` has one entry per measurement. `group_sizes` is None for
    two fits. For groups, `test_rows` are as `Analysis.rows`, with the test of shape first.
    `calibres` has the profile of each operated stomach, by name.
    """

    names: tuple[str, str]
    surfaces: tuple[Surface, Surface]
    vertex_arrays: dict[str, FloatArray]
    rows: list[dict[str, Any]]
    findings: tuple[Finding, ...]
    group_sizes: tuple[int, int] | None = None
    is_paired: bool = False
    test_rows: list[dict[str, Any]] = field(default_factory=list)
    calibres: dict[str, CalibreProfile] = field(default_factory=dict)

    @property
    def verdict(self) -> Verdict | None:
        """The verdict that follows from `findings`. A test of groups has None, never "good"."""
        verdict = compute_verdict(self.findings)
        return None if self.group_sizes and verdict == "good" else verdict


def compare_fits(before: Subject, after: Subject, align: bool = True) -> Comparison:
    """Compare two fits of one patient. Raises InputError if either has failed.

    With `align`, the surface of `after` is first registered rigidly to that of `before`.
    """
    names = ("before", "after")
    if bool(before.method_key) != bool(after.method_key):
        names = ("scanned", "planned") if before.method_key else ("planned", "scanned")
    subjects = dict(zip(names, (before, after), strict=True))
    for name, subject in subjects.items():
        if subject.verdict == "failed":
            raise InputError(
                f"The {name!r} fit has failed, so it cannot be compared. Check its findings.",
                code="failed_fit",
            )
    findings = [
        replace(finding, message=f"{name.capitalize()}: {finding.message}")
        for name, subject in subjects.items()
        for finding in subject.findings
    ]
    if before.method_key and after.method_key and before.method_key != after.method_key:
        message = "The two fits differ in model or settings, which shows as change. Fit both alike."
        findings.append(Finding("different_settings", "check", message))
    has_correspondence, after_surface = (
        before.has_valid_anatomy and after.has_valid_anatomy,
        after.surface,
    )
    if align:
        pose = (
            Pose.from_point_pairs(after_surface.vertices, before.surface.vertices)
            if has_correspondence
            else _estimate_remnant_pose(before, after)
        )
        after_surface = after_surface.with_vertices(pose.apply(after_surface.vertices))
    vertex_arrays = {
        "displacement": -after_surface.compute_signed_distances(before.surface.vertices)
    }
    if has_correspondence:
        vertex_arrays["vertex_shift"] = compute_row_norms(
            after_surface.vertices - before.surface.vertices
        )
    rows = [
        make_change_row(name, before.measurements[name], after.measurements[name])
        for name in MEASUREMENT_DEFINITIONS
        if name in before.measurements and name in after.measurements
    ]
    return Comparison(
        names,
        (before.surface, after_surface),
        vertex_arrays,
        rows,
        sort_by_severity(findings),
        calibres={name: subject.calibre for name, subject in subjects.items() if subject.calibre},
    )


def make_change_row(name: str, first: Any, second: Any) -> dict[str, Any]:
    """Return a row of changes.csv. A text value has no change, and a `first` of 0 no percentage."""
    change = None if isinstance(first, str) else second - first
    percent = 100 * change / first if change is not None and first else None
    return {
        "measurement": name,
        "first": first,
        "second": second,
        "change": change,
        "change_percent": percent,
    }


def _estimate_remnant_pose(before: Subject, after: Subject) -> Pose:
    """Return the pose of `after` on `before` by trimmed ICP, since a remnant has no correspondence.

    ICP starts from the scanner coordinates and from the center of the part that surgery retains;
    the result with the lower residual is returned.
    """
    if not before.has_valid_anatomy and after.has_valid_anatomy:
        inverse_pose = _estimate_remnant_pose(after, before)
        return Pose(inverse_pose.rotation.T, inverse_pose.apply_inverse(np.zeros(3)))
    vertices = after.surface.vertices
    # Only a fit's leading vertices cover its surface evenly.
    stride = 1 if after.method_key else max(len(vertices) // _ICP_POINT_COUNT, 1)
    points = vertices[::stride][:_ICP_POINT_COUNT]
    retained_points = (
        before.surface_measurements.curves["lesser_curvature"]
        if before.has_valid_anatomy
        else before.surface.vertices
    )
    candidates = []
    for pose in (Pose(), Pose(translation=retained_points.mean(axis=0) - after.surface.center)):
        for _ in range(_ICP_ITERATION_COUNT):
            distances_mm, _, closest_points = before.surface.find_closest_points(pose.apply(points))
            is_inlier = distances_mm <= np.quantile(distances_mm, _ICP_INLIER_FRACTION)
            pose = Pose.from_point_pairs(points[is_inlier], closest_points[is_inlier])
        candidates.append((distances_mm[is_inlier].mean(), pose))
    return min(candidates, key=lambda candidate: candidate[0])[1]
