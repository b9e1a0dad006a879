"""The five landmarks: their labels, colors and accepted synonyms."""

import re
from collections.abc import Mapping
from functools import lru_cache

from .arrays import FloatArray

type Landmarks = Mapping[str, FloatArray]
"""RAS positions in mm by label; any subset of `LANDMARK_LABELS`."""

LANDMARK_LABELS = ("GEJ", "Fundus", "GreaterCurvature", "Incisura", "Pylorus")
OPENING_LABELS = ("GEJ", "Pylorus")

# The paper's colors, as RGB from 0 to 255.
LANDMARK_COLORS = {
    "GEJ": (0, 70, 255),
    "Fundus": (150, 40, 200),
    "GreaterCurvature": (0, 0, 0),
    "Incisura": (255, 220, 0),
    "Pylorus": (0, 220, 230),
}

_NAME_PATTERNS = {
    "GEJ": r"gej|goj|egj|ogj|(ge|(gastro)?o?esophageal|o?esophagogastric)junction",
    "Fundus": r"(gastric)?fundus(apex|dome|top)?|(apex|dome|top)of(the)?fundus",
    "GreaterCurvature": r"gc|greatercurv(atur)?e|curvaturamajor",
    "Incisura": r"incisura(angularis)?|angular(is|incisur[ae]|notch)",
    "Pylorus": r"pylorus|pyloric(sphincter|orifice|opening)",
}


@lru_cache
def parse_landmark_label(name: str) -> str | None:
    """Return the label of which `name` is a synonym, or None.

    Case, separators and a trailing number are ignored.
    """
    letters = re.sub(r"[\W_]|\d+$", "", name.casefold())
    matches = (label for label, pattern in _NAME_PATTERNS.items() if re.fullmatch(pattern, letters))
    return next(matches, None)
