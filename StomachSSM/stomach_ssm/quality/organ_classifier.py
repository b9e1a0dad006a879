"""Classification of a shape as a stomach, a sleeve or another organ."""

from collections.abc import Callable
from typing import Literal

from ..core.arrays import FloatArray
from ..inference.mlp import load_bundled_network
from . import thresholds
from .features import ShapeFeatures

OrganClass = Literal["stomach", "sleeve", "other", "uncertain"]
type OrganClassifier = Callable[[ShapeFeatures], OrganClass]
# The order of the network's outputs. "stomach" means not operated, even if truncated or distended.
NETWORK_CLASSES: tuple[OrganClass, ...] = ("stomach", "sleeve", "other")


def predict_class_probabilities(features: ShapeFeatures) -> FloatArray:
    """Return the (3,) probabilities of `NETWORK_CLASSES`.

    `features.model` must be the bundled model, because the network was trained on its features.
    """
    return load_bundled_network("kind").predict_probabilities(features.compute_feature_vector())


def classify_organ(features: ShapeFeatures) -> OrganClass:
    """Classify with the bundled network. Outside its volume range, the result is "stomach"."""
    scan = features.scan
    min_volume_ml, max_volume_ml = thresholds.CLASSIFIED_VOLUME_RANGE_ML
    if not min_volume_ml < scan.surface.volume_ml < max_volume_ml:
        return "stomach"
    return select_organ_class(
        predict_class_probabilities(features), scan.is_truncated, scan.is_truncated_by_scanner
    )


def select_organ_class(
    probabilities: FloatArray, is_truncated: bool, is_truncated_by_scanner: bool
) -> OrganClass:
    """Apply the decision thresholds to the (3,) probabilities of `NETWORK_CLASSES`."""
    stomach, sleeve, other = probabilities
    if is_truncated_by_scanner:
        if other > thresholds.MIN_SCANNER_TRUNCATED_OTHER_ORGAN_PROBABILITY:
            return "other"
    elif sleeve > max(stomach, thresholds.MIN_SLEEVE_PROBABILITY):
        return "sleeve"
    elif other > thresholds.MIN_OTHER_ORGAN_PROBABILITY:
        return "other"
    if is_truncated:
        return "stomach" if stomach > thresholds.MIN_TRUNCATED_STOMACH_PROBABILITY else "uncertain"
    return "stomach" if stomach > thresholds.MIN_STOMACH_PROBABILITY else "uncertain"
