"""`Segmentation`, the result of segmenting a CT."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..core.arrays import BoolArray, FloatArray
from ..core.findings import Finding, Verdict, compute_verdict
from ..core.landmarks import Landmarks
from ..geometry.voxels import compute_voxel_volume_ml
from ..io.atomic import stage_output_files, write_files
from ..io.masks import serialize_mask
from ..scan.confirmation import UNCONFIRMED_FINDING
from ..scan.scan import Scan
from .outline import render_outline
from .volume import Volume


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A 3D stomach `mask` on the grid of the CT. `affine` (4, 4) maps its indices to RAS mm.

    `method` names the method that made it, and `ct` is the downsampled CT for the outline picture.
    """

    mask: BoolArray
    affine: FloatArray
    landmarks: Landmarks
    findings: tuple[Finding, ...] = ()
    method: str = ""
    ct: Volume | None = None

    @property
    def verdict(self) -> Verdict:
        """The highest severity among `findings`."""
        return compute_verdict(self.findings)

    @property
    def volume_ml(self) -> float:
        """The total volume of the voxels in `mask`."""
        return float(np.count_nonzero(self.mask) * compute_voxel_volume_ml(self.affine))

    def to_scan(self) -> Scan:
        """Return the input for `fit`, marked as unconfirmed unless the verdict is "good".

        Raises as `Scan.from_mask`.
        """
        scan = Scan.from_mask(self.mask, self.affine).with_landmarks(self.landmarks)
        return add_segmentation_findings(scan, self.findings)

    def to_bytes(self, filename: str) -> bytes:
        """Serialize the mask in the format of `filename`. Raises InputError for an unknown one."""
        is_unconfirmed = self.verdict != "good"
        return serialize_mask(self.mask, self.affine, filename, is_unconfirmed, self.method)

    def to_files(self, mask_filename: str) -> dict[str, bytes]:
        """Return the contents of the outline picture, if there is a CT, and the mask, by name."""
        files = {}
        if self.ct:
            picture = render_outline(self.ct, Volume(self.mask, self.affine))
            files[get_outline_filename(mask_filename)] = picture
        return {**files, mask_filename: self.to_bytes(mask_filename)}

    def write_mask(self, path: Path | str, overwrite: bool = False) -> None:
        """Write .nii.gz or .seg.nrrd, and the outline picture beside it.

        Raises InputError if either file exists and not `overwrite`.
        """
        path = Path(path)
        files = self.to_files(path.name)
        with stage_output_files(path.parent, list(files), overwrite) as staging_directory:
            write_files(files, staging_directory)


def get_outline_filename(mask_filename: str) -> str:
    """Return the name of a mask's outline picture. Masks in different formats never share one."""
    return f"{mask_filename.removesuffix('.seg.nrrd')}.outline.png"


def add_segmentation_findings(scan: Scan, findings: tuple[Finding, ...]) -> Scan:
    """Return `scan` with the `findings` that it lacks, and unconfirmed unless all are notes."""
    if compute_verdict(findings) != "good":
        findings += (UNCONFIRMED_FINDING,)
    codes = {finding.code for finding in scan.findings}
    new_findings = [finding for finding in findings if finding.code not in codes]
    return replace(scan, findings=(*new_findings, *scan.findings))
