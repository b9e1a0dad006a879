"""The cohort summaries that a model stores besides its modes. None exposes a patient's data."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from ..core.landmarks import LANDMARK_LABELS
from ..core.version import __version__
from ..geometry.pose import Pose
from ..model.landmark_detector import LandmarkDetector, LocalDescriptors
from ..model.training_statistics import compute_fingerprint
from .cohort import Cohort

# Fewer cases cannot train a detector, and their quantiles would expose individual values.
MIN_SUMMARY_CASE_COUNT = 20


def train_landmark_detectors(cohort: Cohort, poses: list[Pose]) -> dict[str, LandmarkDetector]:
    """Return a detector for each landmark that at least `MIN_SUMMARY_CASE_COUNT` cases have."""
    detectors, rng = {}, np.random.default_rng(0)
    for label in LANDMARK_LABELS:
        examples = [
            LocalDescriptors.from_point_cloud(
                case.point_cloud, case.landmarks[label], pose.rotation
            )
            for case, pose in zip(cohort.cases, poses, strict=True)
            if label in case.landmarks
        ]
        if len(examples) >= MIN_SUMMARY_CASE_COUNT:
            detectors[label] = LandmarkDetector.from_training_examples(examples, rng)
    return detectors


def build_cohort_provenance(cohort: Cohort | None) -> dict[str, Any]:
    """Return counts only, since models are shared and a filename can identify a patient."""
    cases, excluded = (cohort.cases, cohort.excluded_cases) if cohort else ([], [])
    return {
        "built_with": f"stomach-ssm {__version__}",
        "cases_used": len(cases),
        "cases_left_out": len(excluded),
        "landmark_sources": dict(Counter(case.landmark_source for case in cases)),
    }


def compute_cohort_fingerprints(cohort: Cohort | None) -> list[str]:
    """Return the sorted fingerprints by which a model recognizes its training scans."""
    return (
        sorted(compute_fingerprint(case.size_signature) for case in cohort.cases) if cohort else []
    )
