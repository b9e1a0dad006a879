"""From a CT to a fit in one step, and checking a given mask against its CT."""

from pathlib import Path

from ..core.errors import InputError
from ..core.findings import Finding
from ..fitting.pipeline import fit
from ..fitting.result import Fit
from ..io.images import read_ct_image
from ..io.markups import read_given_landmarks
from ..model.shape_model import ShapeModel
from ..scan.scan import Scan
from .checks import check_mask_surface
from .pipeline import segment_file
from .preprocessing import prepare_ct
from .result import Segmentation, add_segmentation_findings
from .volume import Volume


def fit_ct(
    ct_path: Path | str,
    model: ShapeModel | None = None,
    *,
    landmarks: Path | str | None = None,
    method: str = "auto",
    acquisition: int | None = None,
    components: int | None = None,
    refine: bool = True,
) -> tuple[Fit, Segmentation]:
    """Segment a CT file or DICOM directory, and fit the mask. Raises as `segment` and `fit`."""
    scan, segmentation = segment_ct_case(
        ct_path, model, landmarks=landmarks, method=method, acquisition=acquisition
    )
    return fit(scan, model, components=components, refine=refine), segmentation


def segment_ct_case(
    ct_path: Path | str,
    model: ShapeModel | None = None,
    *,
    landmarks: Path | str | None = None,
    method: str = "auto",
    acquisition: int | None = None,
    operated: bool = False,
    accept_proposals: bool = False,
    enforce_landmarks: bool = False,
) -> tuple[Scan, Segmentation]:
    """Return the input for `fit` and its segmentation. The options are those of `read_scan`.

    The user has not seen this new mask, so no confirmation applies to it. Raises as `segment_file`.
    """
    segmentation = segment_file(
        ct_path, landmarks, model=model, method=method, acquisition=acquisition
    )
    scan = segmentation.to_scan()
    if landmarks:
        given_landmarks = read_given_landmarks(Path(landmarks), accept_proposals)[0]
        scan = scan.with_landmarks(given_landmarks, enforce_landmarks)
    return scan.as_operated() if operated else scan, segmentation


def check_scan_against_ct(
    scan: Scan, ct_path: Path | str, acquisition: int | None = None, mask_path: Path | None = None
) -> Scan:
    """Return `scan` with the findings that `segment` would give for it in the CT at `ct_path`.

    `acquisition`, or else a DICOM `mask_path`, selects the series. A CT that cannot be used gives
    the finding `ct_unusable`.
    """
    try:
        image = read_ct_image(ct_path, acquisition, mask_path)
        ct = prepare_ct(image.voxels, image.affine)[0]
    except InputError as error:
        message = f"The segmentation could not be checked against its CT. {error.message}"
        return add_segmentation_findings(scan, (Finding("ct_unusable", "check", message),))
    return check_scan_against_volume(scan, ct)


def check_scan_against_volume(scan: Scan, ct: Volume) -> Scan:
    """Apply `check_scan_against_ct` to a result of `prepare_ct`."""
    return add_segmentation_findings(scan, check_mask_surface(ct, scan.surface))
