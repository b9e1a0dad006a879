"""`Fit`, the result of the fitting pipeline."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..core.arrays import BoolArray, FloatArray, IntArray
from ..core.blas_threads import limit_blas_threads
from ..core.findings import Finding, Verdict, compute_verdict
from ..core.landmarks import Landmarks
from ..geometry.pose import Pose
from ..geometry.surface import Surface
from ..measurement.distances import SurfaceDistances
from ..measurement.outlier_score import OUTLIER_SCORE_KEY, ShapeOutlierScore
from ..measurement.remnant import RemnantMeasurements
from ..measurement.surface_measurements import MeasurementValues, SurfaceMeasurements
from ..model.shape_model import ShapeModel
from ..quality.calibration import FitUncertainty
from ..quality.repair import Repair
from ..registration.completion import CompletionUncertainty
from ..scan.checks import OPERATED_FINDING
from ..scan.scan import Scan

SURFACE_STATUS_NAMES = ("observed", "completed", "not stomach")


@dataclass(frozen=True, eq=False)
class Fit:
    """A shape model fitted to a scan. All positions are in the scan's coordinates, RAS mm.

    `surface` is `model.instance(beta, pose)`, with `beta` (K,) in SD. `model` has only the K fitted
    modes; `source_*` describe the model before truncation. `landmarks` holds all five: the given
    ones unchanged, and proposals for the rest. `shape_outlier` is None unless
    `has_valid_anatomy(findings)`. With a `repair`, the model is fitted to the repaired surface, and
    the distances refer to that. `completion` is None unless the scan is truncated or repaired.
    """

    scan: Scan
    model: ShapeModel
    source_model_digest: str
    source_component_count: int
    beta: FloatArray
    pose: Pose
    surface: Surface
    distances: SurfaceDistances
    refined: Surface | None
    refined_distances: SurfaceDistances | None
    landmarks: Landmarks
    findings: tuple[Finding, ...]
    solver: str
    completion: CompletionUncertainty | None = None
    shape_outlier: ShapeOutlierScore | None = None
    repair: Repair | None = None
    uncertainty: FitUncertainty = field(default_factory=FitUncertainty)

    @property
    def verdict(self) -> Verdict:
        """The highest severity among `findings`, which `quality.verdict` collects."""
        return compute_verdict(self.findings)

    @property
    def measured_surface(self) -> Surface:
        """The refined surface if there is one, otherwise the model surface."""
        return self.refined or self.surface

    def compute_observed_mask(self, points: FloatArray) -> BoolArray:
        """Return which (N, 3) `points` of a fitted surface lie where the scan shows the wall."""
        if self.repair:
            return self.repair.compute_observed_mask(points, self.scan.surface)
        if self.scan.is_truncated:
            return self.scan.point_cloud.compute_observed_mask(points)
        return np.ones(len(points), bool)

    @cached_property
    def repair_map(self) -> tuple[Surface, IntArray]:
        """`measured_surface` with what was left out, and (N,) indices of `SURFACE_STATUS_NAMES`."""
        surface = self.measured_surface
        statuses = np.where(self.compute_observed_mask(surface.vertices), 0, 1)
        if not self.repair:
            return surface, statuses
        extraneous = self.repair.extract_extraneous_surface(self.scan.surface)
        statuses = np.append(statuses, np.full(len(extraneous.vertices), 2))
        return Surface.from_parts(surface, extraneous), statuses

    @cached_property
    def surface_measurements(self) -> SurfaceMeasurements | None:
        """The measurements and curves of `measured_surface`, or None without valid anatomy."""
        if not has_valid_anatomy(self.findings):
            return None
        return SurfaceMeasurements(self.measured_surface, self.model.anatomy)

    @cached_property
    def remnant_measurements(self) -> RemnantMeasurements | None:
        """The center line and calibre of an operated stomach's scan, or None for any other."""
        if self.verdict == "failed" or self.surface_measurements:
            return None
        return RemnantMeasurements.from_surface(self.scan.surface, self.scan.landmarks)

    @property
    def curves(self) -> dict[str, FloatArray]:
        """The (N, 3) curves by name. An operated stomach has only its center line."""
        if self.remnant_measurements:
            return {"centre_line": self.remnant_measurements.centerline}
        return self.surface_measurements.curves if self.surface_measurements else {}

    @cached_property
    @limit_blas_threads()
    def measurements(self) -> MeasurementValues:
        """The values by name: none if the fit failed, those of the scan if operated."""
        scan_surface = self.scan.surface
        if not self.surface_measurements:
            return self.remnant_measurements.values if self.remnant_measurements else {}
        values = self.surface_measurements.values
        volumes = {"volume_ml": values["volume_ml"]}
        if self.completion:
            low_ml, high_ml = self.completion.volume_interval_ml
            observed_ml = scan_surface.volume_ml - (self.repair.removed_ml if self.repair else 0)
            volumes = {
                # The fitted surface is slightly smoother, and therefore smaller, than the scan.
                "volume_ml": max(values["volume_ml"], observed_ml),
                "seen_volume_ml": observed_ml,
                "volume_low_ml": low_ml,
                "volume_high_ml": high_ml,
            }
        # Tables list the keys in this order, with the volumes first.
        return volumes | {name: value for name, value in values.items() if name not in volumes}

    @cached_property
    def percentiles(self) -> dict[str, float]:
        """The percentile of each measurement and of the outlier score in the training cohort."""
        if not self.surface_measurements:
            return {}
        values = dict(self.measurements)
        if self.shape_outlier:
            values[OUTLIER_SCORE_KEY] = self.shape_outlier.score
        return self.model.training_statistics.compute_percentiles(values)


def has_valid_anatomy(findings: Iterable[Finding]) -> bool:
    """Return whether the model's regions and curves apply: not failed, and not operated."""
    return not any(
        finding.severity == "failed" or finding.code == OPERATED_FINDING.code
        for finding in findings
    )
