"""Application of the organ classifier to operated scans and to fits with a custom model."""

from ..io.model_file import bundled_model
from ..quality.assessment import Assessment
from ..quality.features import ShapeFeatures
from ..quality.organ_classifier import OrganClass, OrganClassifier
from ..quality.thresholds import (
    MAX_FOREIGN_PROBABILITY,
    MAX_SLEEVE_VOLUME_ML,
    MIN_CLASSIFIED_REMNANT_VOLUME_ML,
    MIN_CUT_PROBABILITY,
)
from .stages import compute_shape_features


def classify_scan(features: ShapeFeatures, classifier: OrganClassifier) -> OrganClass:
    """Classify `features.scan`, after refitting it if `features` are not valid classifier input."""
    # A remnant is classified as a partial stomach with its cut planes, and as "other" without.
    scan = features.scan.original_scan or features.scan
    if features.scan.is_operated and scan.surface.volume_ml < MIN_CLASSIFIED_REMNANT_VOLUME_ML:
        return "sleeve"
    is_bundled_model = features.model.digest == bundled_model().digest
    if not is_bundled_model or scan.is_truncated != features.scan.is_truncated:
        features = compute_shape_features(bundled_model(), scan)
    organ_class = classifier(features)
    # A custom model may describe stomachs that differ from the classifier's training data.
    return "uncertain" if organ_class == "other" and not is_bundled_model else organ_class


def reconcile_organ_class(organ_class: OrganClass, assessment: Assessment) -> OrganClass:
    """Overrule "sleeve" for a shape that was repaired, or in which nothing is missing."""
    prediction = assessment.prediction
    if organ_class != "sleeve" or not prediction:
        return organ_class
    is_whole = (
        assessment.scan.surface.volume_ml >= MAX_SLEEVE_VOLUME_ML
        and prediction.class_probabilities["sleeve"] < MAX_FOREIGN_PROBABILITY
        and prediction.damage_probabilities[0] < MIN_CUT_PROBABILITY[False]
    )
    return "uncertain" if is_whole or assessment.repair else organ_class
