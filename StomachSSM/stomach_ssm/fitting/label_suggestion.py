"""Suggestion of the segment of a label map that is most likely the stomach."""

from collections.abc import Mapping

from ..core.blas_threads import limit_blas_threads
from ..geometry.pose import Pose
from ..io.model_file import bundled_model
from ..quality.organ_classifier import NETWORK_CLASSES, predict_class_probabilities
from ..quality.thresholds import NON_STOMACH_ENERGY_THRESHOLDS
from ..registration.pose_search import search_poses
from ..scan.scan import Scan
from .stages import compute_shape_features

_MIN_SUGGESTION_PROBABILITY = 0.5


@limit_blas_threads()
def find_most_likely_stomach[Key](organs: Mapping[Key, Scan]) -> Key | None:
    """Return the key of the most probable stomach, or None. The patient is assumed to be supine."""
    model, probabilities = bundled_model(), {}
    for key, scan in organs.items():
        # The energy is only a fast filter: a kidney often has a lower one than the stomach.
        energy = search_poses(model, scan.point_cloud, {}, Pose())[0].energy
        if energy < NON_STOMACH_ENERGY_THRESHOLDS[-1]:
            features = compute_shape_features(model, scan)
            probability = predict_class_probabilities(features)[NETWORK_CLASSES.index("stomach")]
            if probability > _MIN_SUGGESTION_PROBABILITY:
                probabilities[key] = probability
    return max(probabilities, key=probabilities.__getitem__, default=None)
