"""Findings about a segmentation that are determined before it is fitted."""

from ..core.arrays import FloatArray, compute_row_norms
from ..core.findings import Finding
from ..geometry.shells import find_boundary_edges
from ..geometry.surface import Surface

# Dropped volume, as a fraction of the largest component, from which the severity is "check".
LARGE_COMPONENT_FRACTION = 0.03
# Labeled fraction of the filled volume above which there is no finding, or only a note.
NEGLIGIBLE_FILL_LABELED_FRACTION = 0.99
MINOR_FILL_LABELED_FRACTION = 0.95
# Allows a mesh that is open at the oesophagus and the duodenum.
MAX_BOUNDARY_LENGTH_MM = 200.0

TRUNCATION_CODE = "cut_off"
LOST_GEOMETRY_CODE = "lost_geometry"
OPERATED_FINDING = Finding(
    "operated",
    "check",
    "This is taken for an operated stomach, which the model does not describe. Volume and area are "
    "the scan's own, and there are no regions or percentiles. If there was no surgery, it may be "
    "another organ: check the segmentation.",
)
FLAT_CAP_FINDING = Finding(
    TRUNCATION_CODE,
    "check",
    "The stomach ends in a large flat face: it is cut off, or its gas was left unlabelled. The "
    "model has completed it, so that part and the whole volume are estimates.",
)
NOT_COMPLETED_FINDING = Finding(
    TRUNCATION_CODE, "check", "It is cut off and cannot be completed, so its volume is too low."
)
IMAGE_EDGE_FINDING = Finding(
    TRUNCATION_CODE,
    "check",
    "The stomach reaches the edge of the image, so part of it is missing. The model has "
    "completed it, so that part and the whole volume are estimates.",
)
CT_NOT_USED_FINDING = Finding(
    "ct_not_used", "note", "The stomach lies outside the CT, so no unlabelled gas was looked for."
)
NOISE_FINDING = Finding(
    "not_a_stomach",
    "failed",
    "The mask is scattered voxels, like noise, and not a solid organ. Check the segmentation.",
)


def check_dropped_components(volumes_ml: FloatArray) -> tuple[Finding, ...]:
    """Report dropped connected components. `volumes_ml` is (N,), the retained component first."""
    if len(volumes_ml) == 1:
        return ()
    dropped_ml = volumes_ml[1:].sum()
    message = (
        f"The segmentation has {len(volumes_ml)} separate pieces. The largest was fitted, "
        f"and {dropped_ml:.1f} ml left out."
    )
    if dropped_ml < LARGE_COMPONENT_FRACTION * volumes_ml[0]:
        return (Finding("dropped_pieces", "note", message),)
    remedy = "If they belong to the stomach, join them to it and fit again."
    return (Finding("dropped_pieces", "check", f"{message} {remedy}"),)


def check_filled_fraction(labeled_fraction: float) -> tuple[Finding, ...]:
    """Report filled cavities, given the fraction of the filled volume that was already labeled."""
    if labeled_fraction > NEGLIGIBLE_FILL_LABELED_FRACTION:
        return ()
    message = (
        f"Its cavities and tunnels were filled, which are {1 - labeled_fraction:.0%} of its "
        "volume. Check that they lie inside the stomach."
    )
    is_minor = labeled_fraction > MINOR_FILL_LABELED_FRACTION
    return (Finding("filled", "note" if is_minor else "check", message),)


def check_open_boundaries(shell: Surface) -> tuple[Finding, ...]:
    """Report a mesh whose boundary edges total `MAX_BOUNDARY_LENGTH_MM` or more."""
    edge_starts, edge_ends = shell.vertices[find_boundary_edges(shell.faces).T]
    boundary_length_mm = compute_row_norms(edge_ends - edge_starts).sum()
    if boundary_length_mm < MAX_BOUNDARY_LENGTH_MM:
        return ()
    message = (
        f"The mesh has holes, with {boundary_length_mm / 10:.0f} cm of open edge; "
        "they were closed flat. Export the stomach's closed surface."
    )
    return (Finding("open_surface", "check", message),)
