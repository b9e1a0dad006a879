"""What the rest of a label map tells about its stomach: neighbors, and faults of the whole file."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..core.findings import Finding
from .checks import LOST_GEOMETRY_CODE
from .evidence import match_neighbor_name
from .label_map import LabelMap, Segment
from .scan import Scan

DEFAULT_GEOMETRY_FINDING = Finding(
    LOST_GEOMETRY_CODE,
    "check",
    "The file has 1 mm voxels and its origin at zero, as when an array is saved without its "
    "header. Every measurement depends on the voxel size: check it against the CT's.",
)


def add_label_map_evidence(
    scan: Scan, label_map: LabelMap, stomach: Segment, neighbor_labels: Mapping[str, int | None]
) -> Scan:
    """Return `scan` with its neighbors, and with a finding if the file's geometry looks lost.

    A neighbor that has no label in `neighbor_labels` is looked for by its segment's name.
    """
    segments = [segment for segment in label_map.segments if segment != stomach]
    neighbors = {match_neighbor_name(segment.name): segment for segment in segments}
    selected: dict[str, Segment] = {name: segment for name, segment in neighbors.items() if name}
    findings = list(scan.findings)
    for name, label in neighbor_labels.items():
        matches = [segment for segment in segments if segment.label == label]
        if len(matches) == 1:
            selected[name] = matches[0]
        elif label is not None:
            message = f"Label {label} is not one segment beside the stomach, so no {name} was used."
            findings.append(Finding("neighbor_not_found", "note", message))
    for name, segment in selected.items():
        scan = scan.with_neighbor(name, *label_map.extract_mask(segment))
    if np.array_equal(np.abs(label_map.affine), np.eye(4)):
        findings.append(DEFAULT_GEOMETRY_FINDING)
    return replace(scan, findings=tuple(findings))
