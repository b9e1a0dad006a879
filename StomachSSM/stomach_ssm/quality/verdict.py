"""Where the verdict of a fit is decided: which checks apply, and in which order.

The verdict is the highest severity among the findings; see `core.findings.compute_verdict`.
"""

from dataclasses import replace

from ..core.arrays import FloatArray
from ..core.findings import Finding, sort_by_severity
from ..geometry.surface import Surface
from ..measurement.distances import SurfaceDistances
from ..model.shape_model import ShapeModel
from ..scan.checks import OPERATED_FINDING
from ..scan.scan import Scan
from . import checks
from .features import ShapeFeatures
from .organ_classifier import OrganClass

_FILE_FAULT_CODES = ("lost_geometry", "interpolated_labels", "two_orientations")
_MISFIT_CODES = ("unusual_shape", "implausible_beta", "volume_mismatch", "ambiguous_pose")
_CONSEQUENCES = {
    "mirrored": _MISFIT_CODES,
    "turned": _MISFIT_CODES,
    "lost_geometry": (*_MISFIT_CODES, "wrong_size", "suspected_damage", "landmark_uncertain"),
}


def collect_verdict_findings(
    *,
    scan: Scan,
    features: ShapeFeatures,
    is_supine: bool,
    organ_class: OrganClass,
    truncated_model: ShapeModel,
    beta: FloatArray,
    surface: Surface,
    distances: SurfaceDistances,
    refined_surface: Surface | None,
) -> tuple[Finding, ...]:
    """Run the checks that apply to a fit, and return all its findings, the most severe first.

    `beta` (K,), `surface` and `distances` belong to the fit with `truncated_model`.
    `is_supine` is the damage network's confident opinion on the orientation.
    """
    full_model_surface = features.full_model_surface
    volume_ml = scan.surface.volume_ml
    if scan.is_truncated:
        volume_ml = max(volume_ml, full_model_surface.volume_ml)
    findings = [*scan.findings, *checks.check_volume_range(volume_ml, scan.is_operated)]

    # The remaining checks assume a whole stomach, and no measurement uses the fit of a remnant.
    if scan.is_operated:
        if organ_class == "other":
            findings = [finding for finding in findings if finding.code != OPERATED_FINDING.code]
            findings.insert(0, checks.NOT_A_STOMACH_FINDING)
        return remove_consequences(findings)

    anatomy, initialization = features.model.anatomy, features.initialization
    scale_factor = initialization.selected_candidate.scale_factor
    model_landmarks = anatomy.get_landmark_positions(full_model_surface.vertices)
    findings += [
        *checks.check_shape_plausibility(features, organ_class, is_supine),
        *initialization.findings,
        *checks.check_landmarks(initialization.landmarks, model_landmarks, scale_factor),
        *checks.check_surface_distances(distances, full_model_surface, scan, scale_factor),
        *checks.check_volume_agreement(refined_surface or full_model_surface, scan),
        *checks.check_beta_range(truncated_model, beta, scale_factor),
        *checks.check_self_intersections(anatomy, surface, refined_surface),
    ]
    return remove_consequences(findings)


def remove_consequences(findings: list[Finding]) -> tuple[Finding, ...]:
    """Sort `findings`, which are in causal order, and drop those that follow from another."""
    if failure := next((finding for finding in findings if finding.severity == "failed"), None):
        # A fault of the file explains the failure, and takes its severity.
        cause = next(
            (finding for finding in findings if finding.code in _FILE_FAULT_CODES), failure
        )
        return (replace(cause, severity="failed"),)
    consequences = {code for finding in findings for code in _CONSEQUENCES.get(finding.code, ())}
    return sort_by_severity(finding for finding in findings if finding.code not in consequences)
