"""Short text descriptions of the leading modes, derived from the measurements."""

import numpy as np

from ..core.arrays import FloatArray
from ..geometry.surface import Surface
from ..model.shape_model import ShapeModel
from .surface_measurements import SurfaceMeasurements

DESCRIBED_MODE_COUNT = 8
_FINITE_DIFFERENCE_SD = 1.5
# A second feature is named if its change exceeds this fraction of the first one's.
_MIN_SECOND_FEATURE_RATIO = 0.6
# The labels of an increase and a decrease in each feature. All but the first are scale-invariant.
_FEATURE_LABELS = (
    ("larger", "smaller"),
    ("plumper", "more slender"),
    ("straighter", "more bent"),
    ("longer lesser curvature", "shorter lesser curvature"),
    ("fuller fundus", "smaller fundus"),
    ("fuller body", "slimmer body"),
    ("fuller antrum", "slimmer antrum"),
    ("flatter", "deeper"),
)


def describe_modes(model: ShapeModel) -> list[str]:
    """Describe the effect of an increasing β for up to `DESCRIBED_MODE_COUNT` leading modes.

    Each description names the one or two features that change most, relative to their variation
    over these modes. Descriptions that the model stores take precedence.
    """
    if model.training_statistics.mode_descriptions:
        return model.training_statistics.mode_descriptions[: model.component_count]
    betas = _FINITE_DIFFERENCE_SD * np.eye(min(model.component_count, DESCRIBED_MODE_COUNT))
    differences = np.array(
        [
            _compute_features(model.instance(beta), model)
            - _compute_features(model.instance(-beta), model)
            for beta in betas
        ]
    )
    descriptions = []
    for changes in differences / (np.linalg.norm(differences, axis=0) + 1e-12):
        first, second = np.argsort(-np.abs(changes))[:2]
        indices = [first]
        if abs(changes[second]) > _MIN_SECOND_FEATURE_RATIO * abs(changes[first]):
            indices.append(second)
        labels = (_FEATURE_LABELS[index][1 if changes[index] < 0 else 0] for index in indices)
        descriptions.append(", ".join(labels))
    return descriptions


def _compute_features(surface: Surface, model: ShapeModel) -> FloatArray:
    """Return one value for each entry of `_FEATURE_LABELS`."""
    measurements = SurfaceMeasurements(surface, model.anatomy)
    values, centerline = measurements.values, measurements.curves["centre_line"]
    volume_ml, length_cm = values["volume_ml"], values["centre_line_cm"]
    singular_values = np.linalg.svd(surface.vertices - surface.center, compute_uv=False)
    return np.array(
        [
            np.cbrt(volume_ml),
            np.cbrt(volume_ml) / length_cm,
            np.linalg.norm(centerline[-1] - centerline[0]) / length_cm,
            values["lesser_curvature_cm"] / values["greater_curvature_cm"],
            (values["cardia_ml"] + values["fundus_ml"]) / volume_ml,
            values["body_ml"] / volume_ml,
            (values["antrum_ml"] + values["pylorus_ml"]) / volume_ml,
            -singular_values[2] / np.linalg.norm(singular_values),
        ]
    )
