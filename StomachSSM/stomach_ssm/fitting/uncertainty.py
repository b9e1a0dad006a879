"""The last step of a fit: its intervals, and the findings about damage to the segmentation."""

from dataclasses import replace

from ..measurement.centerline import get_longitudinal_coordinates
from ..quality import calibration, damage_checks
from ..quality.assessment import Assessment
from ..quality.checks import UNUSUAL_SHAPE_FINDING
from ..quality.features import ShapeFeatures
from ..quality.verdict import remove_consequences
from ..registration.completion import CompletionUncertainty, compute_vertex_uncertainty_mm
from .result import Fit, has_valid_anatomy


def add_uncertainty(fit: Fit, assessment: Assessment, features: ShapeFeatures) -> Fit:
    """Return `fit` with its calibrated uncertainty, unless it failed or is of a remnant."""
    if not assessment.prediction or not has_valid_anatomy(fit.findings):
        return fit
    surface, anatomy, scan = fit.measured_surface, fit.model.anatomy, fit.scan
    volume_ml = max(surface.volume_ml, scan.surface.volume_ml if scan.is_truncated else 0)
    volume_interval_ml = calibration.compute_volume_interval(assessment, volume_ml)
    intervals, completion, findings = {"volume_ml": volume_interval_ml}, None, list(fit.findings)
    if fit.repair or scan.is_truncated:
        is_observed = fit.compute_observed_mask(surface.vertices)
        completion = CompletionUncertainty(
            compute_vertex_uncertainty_mm(features.model, features.full_model_surface, is_observed),
            volume_interval_ml,
        )
        coordinates = get_longitudinal_coordinates(anatomy)
        intervals |= calibration.compute_measurement_intervals(
            fit.measurements,
            volume_interval_ml,
            damage_checks.is_repair_distal(coordinates, is_observed),
        )
        repair_findings = list(
            damage_checks.check_repair(assessment, surface, is_observed, anatomy)
        )
        # These replace the earlier findings of their codes, which know no region and no volume.
        codes = {finding.code for finding in repair_findings}
        findings = repair_findings + [finding for finding in findings if finding.code not in codes]
    proposals = {label: at for label, at in fit.landmarks.items() if label not in scan.landmarks}
    radii_mm = calibration.compute_landmark_radii(assessment, proposals)
    findings += [
        *damage_checks.check_suspected_damage(assessment, surface, anatomy, volume_interval_ml),
        *damage_checks.check_landmark_radii(radii_mm),
    ]
    findings = list(remove_consequences(findings))
    is_misoriented = any(finding.code in ("mirrored", "turned") for finding in findings)
    if is_misoriented and not assessment.get_landmark_prediction():
        # The orientation explains nothing if the shape is no stomach in that orientation either.
        findings.insert(0, UNUSUAL_SHAPE_FINDING)
    probability = float(assessment.prediction.damage_probabilities.max())
    return replace(
        fit,
        findings=tuple(findings),
        completion=completion,
        uncertainty=calibration.FitUncertainty(probability, intervals, radii_mm),
    )
