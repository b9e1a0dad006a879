"""Training cases whose model-labelled stomach is itself damaged, and so is no ground truth."""

import numpy as np

from stomach_ssm.core.arrays import BoolArray

from .source_format import GEJ, PYLORUS

# Model-labelled from renderings: ragged, with attached tissue, or shaped like a sleeve.
MALFORMED_CASES = (
    "flare24_testing_0179",
    "flare24_testing_0187",
    "flare24_testing_0190",
    "flare24_tuning_0015",
    "flare24_tuning_0017",
    "flare24_tuning_0019",
    "flare24_tuning_0048",
)


def find_usable_cases(names: np.ndarray, has_contact: BoolArray) -> BoolArray:
    """Return which cases to use, given the (N, 2) contacts with the oesophagus and the duodenum.

    A stomach that meets the labelled oesophagus but not the duodenum lacks its distal end.
    """
    lacks_distal_end = has_contact[:, GEJ] & ~has_contact[:, PYLORUS]
    return ~lacks_distal_end & ~np.isin(names, MALFORMED_CASES)
