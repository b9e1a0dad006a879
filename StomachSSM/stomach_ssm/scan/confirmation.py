"""The confirmation status of a low-confidence segmentation, as stored in the mask file."""

from ..core.findings import Finding

# Stored as a segment tag in .seg.nrrd, which Slicer preserves, and as the description in NIfTI.
CONFIRMATION_TAG = "StomachSSM.Segmentation"
STATUS_UNCONFIRMED = "unconfirmed"
STATUS_CONFIRMED = "confirmed"
UNCONFIRMED_FLAG = f"{CONFIRMATION_TAG}:{STATUS_UNCONFIRMED}"
UNCONFIRMED_FINDING = Finding(
    "unconfirmed_segmentation",
    "check",
    "This segmentation was flagged when it was made from the CT. Inspect it on the slices and "
    "correct it. Then confirm it.",
)
