"""The worker's task: fitting cases and serializing their results. It writes no file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..core.errors import InputError, IntensityImageError, SetupError
from ..fitting.pipeline import fit_many
from ..fitting.result import Fit
from ..fitting.scan_loader import read_scan
from ..io.case_record import get_input_name
from ..io.filenames import SEGMENTATION_FILENAME, THUMBNAIL_FILENAME
from ..measurement.outlier_score import OUTLIER_SCORE_KEY
from ..rendering.montage import encode_png
from ..reporting.heatmap import render_thumbnail
from ..reporting.results import serialize_result_files
from ..scan.scan import Scan
from ..segmentation.ct_cases import check_scan_against_ct, segment_ct_case
from .saved_masks import CaseJob
from .settings import BatchSettings


class CaseResult(NamedTuple):
    """A fitted case: its columns of results.csv, and the content of its files by name."""

    row: dict[str, Any]
    files: dict[str, bytes]


class CaseFailure(NamedTuple):
    """A case without a fit. `cause` is a message, or an error that the interface formats."""

    finding_code: str
    cause: InputError | str


type CaseOutcome = CaseResult | CaseFailure


def fit_cases(settings: BatchSettings, jobs: Sequence[CaseJob]) -> list[CaseOutcome]:
    """Return one outcome per job. Raises only SetupError, which would affect every case."""
    try:
        scans, mask_files = zip(*(_load_scan(settings, job) for job in jobs), strict=True)
        fits = fit_many(
            [job.annotation.apply_to_scan(scan) for job, scan in zip(jobs, scans, strict=True)],
            settings.model,
            components=settings.component_count,
            refine=settings.refine,
            solver=settings.solver,
        )
        return list(map(_build_case_result, fits, mask_files))
    except SetupError:
        raise
    except Exception as error:  # A failure of one case must not affect the others.
        if len(jobs) > 1:
            return [fit_cases(settings, [job])[0] for job in jobs]
        if not isinstance(error, InputError):
            return [CaseFailure("error", f"Unexpected error; please report it: {error!r}")]
        # The table identifies the input by its file name, without the directory.
        is_about_input = error.path == jobs[0].files.scan_path
        path = get_input_name(jobs[0].files.scan_path) if is_about_input else error.path
        cause = InputError(error.message, code=error.code, path=path, parameters=error.parameters)
        return [CaseFailure("refused", cause)]


def _load_scan(settings: BatchSettings, job: CaseJob) -> tuple[Scan, dict[str, bytes]]:
    """Return the scan and, if it was segmented from a CT, the mask file by name."""
    case = job.files
    if case.error_message:
        raise InputError(case.error_message, code="invalid_case")
    acquisition = settings.acquisition if case.acquisition is None else case.acquisition
    if not case.is_ct_only:
        try:
            scan = read_scan(
                case.scan_path,
                label=case.label,
                segment=case.segment,
                ct=case.ct_path,
                acquisition=acquisition,
                landmarks=case.markups_path,
                confirmed=job.record.is_confirmed,
                operated=settings.operated,
                accept_proposals=settings.accept_proposals,
                enforce_landmarks=settings.enforce_landmarks,
                oesophagus_label=settings.oesophagus_label,
                duodenum_label=settings.duodenum_label,
                liver_label=settings.liver_label,
            )
        except IntensityImageError:
            # A file that is not named as a CT is segmented only if it has landmarks or is DICOM.
            is_segmentable = case.markups_path or case.scan_path.is_dir()
            if not is_segmentable or job.record.mask_checksum is not None:
                raise
        else:
            if case.ct_path and not job.record.is_confirmed:
                scan = check_scan_against_ct(scan, case.ct_path, acquisition, case.scan_path)
            return scan, {}
    scan, segmentation = segment_ct_case(
        case.scan_path,
        settings.model,
        landmarks=case.markups_path,
        method=settings.method,
        acquisition=acquisition,
        operated=settings.operated,
        accept_proposals=settings.accept_proposals,
        enforce_landmarks=settings.enforce_landmarks,
    )
    return scan, {SEGMENTATION_FILENAME: segmentation.to_bytes(SEGMENTATION_FILENAME)}


def _build_case_result(fit: Fit, mask_file: dict[str, bytes]) -> CaseResult:
    refined_distances = fit.refined_distances.to_dict() if fit.refined_distances else {}
    row = {
        "verdict": fit.verdict,
        "findings": " ".join(finding.code for finding in fit.findings),
        "messages": " ".join(finding.message for finding in fit.findings),
        "given_landmarks": " ".join(fit.scan.landmarks),
        "damage_probability": fit.uncertainty.damage_probability,
        **fit.distances.to_dict(),
        **{f"refined_{name}": value for name, value in refined_distances.items()},
        **fit.measurements,
        **({OUTLIER_SCORE_KEY: fit.shape_outlier.score} if fit.shape_outlier else {}),
        **{f"{name}_percentile": percentile for name, percentile in fit.percentiles.items()},
        **{f"beta_{mode}": value for mode, value in enumerate(fit.beta.tolist(), start=1)},
    }
    files = {
        **serialize_result_files(fit),
        THUMBNAIL_FILENAME: encode_png(render_thumbnail(fit)),
        **mask_file,
    }
    return CaseResult(row, files)
