"""Running a batch. Only this process writes, one complete case at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

from ..annotation.consensus import Consensus, read_consensus
from ..annotation.review import (
    DECISION_COLUMN,
    REASON_COLUMN,
    REVIEW_COLUMNS,
    Decision,
    normalize_heading,
)
from ..core.errors import InputError
from ..core.parallel import TaskExecutor
from ..io.atomic import protect_inputs
from ..io.case_discovery import CaseFiles
from ..io.case_record import CaseRecord, get_input_name, read_case_records
from ..io.filenames import BATCH_TABLE_FILENAME
from ..io.locks import lock_output_directory
from ..io.meshes import MESH_SUFFIXES
from ..io.read_errors import match_suffix
from .case_directories import assign_directory_names
from .case_reviews import CaseReview, find_edited_rows, parse_case_decision
from .case_storage import store_case_result, write_case_record
from .case_task import CaseFailure, CaseOutcome, CaseResult, fit_cases
from .cases import discover_cases
from .renamed_cases import find_renamed_cases
from .result import BatchResult
from .saved_masks import CaseJob, plan_case
from .settings import BatchSettings
from .summary import BatchSummary

type ErrorFormatter = Callable[[InputError], str]

_TORCH_BATCH_SIZE = 8
_WORKER_CRASH = CaseFailure(
    "crashed",
    "The worker process stopped, also when this case was retried alone. Save the input file "
    "again, or free memory.",
)


def run_batch(
    source: Path,
    output_directory: Path,
    settings: BatchSettings,
    executor: TaskExecutor,
    label: int | None = None,
    segment: str | None = None,
    overwrite: bool = False,
    format_error: ErrorFormatter = str,
    rater: str | None = None,
    annotations: Path | None = None,
) -> BatchResult:
    """Fit the cases in `source`, a directory or a CSV table, and write their results.

    `label` and `segment` apply to label maps that select neither. Up-to-date cases are reused
    unless `overwrite` is set. `format_error` gives the message of a case with invalid input.
    `rater` and `annotations` select the stored annotations, as for `read_consensus`.
    Raises InputError if `source`, `output_directory`, an annotation or a review is unusable.
    """
    if source.resolve() == output_directory.resolve():
        raise InputError(
            "This directory contains the cases. Choose another directory for the results.",
            code="output_replaces_input",
            path=output_directory,
        )
    protect_inputs([source], output_directory, [BATCH_TABLE_FILENAME])
    cases = [
        _apply_default_selection(case, label, segment) for case in discover_cases(source.absolute())
    ]
    # An invalid decision is refused before any output changes.
    for case in cases:
        parse_case_decision(case)
    consensus = read_consensus(cases, rater, annotations)
    with lock_output_directory(output_directory):
        return _run_cases(
            cases, consensus, source, output_directory, settings, executor, overwrite, format_error
        )


def _run_cases(
    cases: list[CaseFiles],
    consensus: list[Consensus],
    source: Path,
    output_directory: Path,
    settings: BatchSettings,
    executor: TaskExecutor,
    overwrite: bool,
    format_error: ErrorFormatter,
) -> BatchResult:
    expected_records = [
        CaseRecord.from_case(case, settings.cache_key, settings.confirmed, annotation.cache_key)
        for case, annotation in zip(cases, consensus, strict=True)
    ]
    existing_records = read_case_records(output_directory)
    directory_names = assign_directory_names(cases, expected_records, existing_records)
    new_names = find_renamed_cases(
        directory_names, expected_records, existing_records, output_directory
    )
    existing_records = {
        new_names.get(name, name): record for name, record in existing_records.items()
    }
    summary = BatchSummary.from_run_start(
        output_directory, source, existing_records, directory_names, new_names, overwrite
    )
    directories = [output_directory / name for name in directory_names]
    previous_records = [existing_records.get(name) for name in directory_names]
    plan_job = partial(plan_case, reported_mask_checksums=summary.reported_mask_checksums)
    jobs = list(map(plan_job, cases, consensus, expected_records, previous_records, directories))
    edited_rows = find_edited_rows(cases, directory_names, summary.previous_rows)
    records = [job.record for job in jobs]
    reviews = list(
        map(CaseReview.from_run_start, cases, directories, edited_rows, previous_records, records)
    )

    rows = {} if overwrite else _reuse_results(jobs, previous_records, directories)
    reused_count = len(rows)
    pending_indices = [index for index in range(len(cases)) if index not in rows]
    input_paths = {
        path.resolve() for case in cases for path in (case.scan_path, case.markups_path) if path
    }
    for index, outcome in _stream_outcomes(jobs, pending_indices, settings, executor):
        directory, previous_record = directories[index], previous_records[index]
        if isinstance(outcome, CaseResult):
            outcome = store_case_result(
                outcome, directory, jobs[index].record, previous_record, input_paths, overwrite
            )
        if isinstance(outcome, CaseResult):
            rows[index] = outcome.row
        else:
            rows[index] = _build_failure_row(outcome, format_error)
            if previous_record:
                rows[index]["messages"] += (
                    f" The results in {directory.name} are from an earlier run."
                )

    table_rows, decisions, lapsed_case_names = [], [], []
    for index, case in enumerate(cases):
        stored_record = _is_fitted(rows[index]) and CaseRecord.from_directory(directories[index])
        record = stored_record or records[index]
        reviews[index] = reviews[index].finish_case(record)
        decisions.append(decision := reviews[index].review.get_decision(record))
        if decision != reviews[index].review.decision:
            lapsed_case_names.append(case.name)
        table_rows.append(_build_table_row(case, directory_names[index], rows[index], decision))
    table_rows = summary.write_table_and_report(_add_extra_columns(table_rows, cases), settings)
    for review, decision in zip(reviews, decisions, strict=True):
        review.store_written_cell(decision)
    return BatchResult(
        source=source,
        output_directory=output_directory,
        cases=cases,
        rows=table_rows,
        reused_count=reused_count,
        table_backup_path=summary.table_backup_path,
        added_columns=summary.added_columns,
        annotations=consensus,
        lapsed_case_names=lapsed_case_names,
    )


def _apply_default_selection(case: CaseFiles, label: int | None, segment: str | None) -> CaseFiles:
    if case.label is not None or case.segment or match_suffix(case.scan_path, MESH_SUFFIXES):
        return case
    return replace(case, label=label, segment=segment)


def _reuse_results(
    jobs: Sequence[CaseJob], records: Sequence[CaseRecord | None], directories: Sequence[Path]
) -> dict[int, dict[str, Any]]:
    """Return the rows of the up-to-date cases by index, and update the records of moved inputs."""
    rows = {}
    for index, (job, record, directory) in enumerate(zip(jobs, records, directories, strict=True)):
        if record and record.is_up_to_date(job.record, directory):
            rows[index] = record.result_row
            if record.source_hash != job.record.source_hash:
                write_case_record(replace(record, source_hash=job.record.source_hash), directory)
    return rows


def _stream_outcomes(
    jobs: list[CaseJob], indices: list[int], settings: BatchSettings, executor: TaskExecutor
) -> Iterator[tuple[int, CaseOutcome]]:
    """Fit the `jobs` at `indices`. If a PyTorch3D group crashes, retry its cases alone."""
    task = partial(fit_cases, settings)
    single_indices = indices
    if settings.solver.name == "pytorch3d":
        single_indices = []
        index_groups = list(batched(indices, _TORCH_BATCH_SIZE))
        job_groups = [[jobs[index] for index in group] for group in index_groups]
        results = executor.stream_results(
            task, job_groups, "Fitting in batches", chunk_size=1, on_worker_crash=lambda _: []
        )
        for outcomes, group in zip(results, index_groups, strict=True):
            if outcomes:
                yield from zip(group, outcomes, strict=True)
            else:
                single_indices += group
    single_jobs = [[jobs[index]] for index in single_indices]
    results = executor.stream_results(
        task, single_jobs, "Fitting", chunk_size=1, on_worker_crash=lambda _: [_WORKER_CRASH]
    )
    for (outcome,), index in zip(results, single_indices, strict=True):
        yield index, outcome


def _build_failure_row(failure: CaseFailure, format_error: ErrorFormatter) -> dict[str, Any]:
    message = failure.cause if isinstance(failure.cause, str) else format_error(failure.cause)
    return {"verdict": "failed", "findings": failure.finding_code, "messages": message}


def _is_fitted(result_row: dict[str, Any]) -> bool:
    return "symmetric_mean_mm" in result_row


def _build_table_row(
    case: CaseFiles, directory_name: str, result_row: dict[str, Any], decision: Decision
) -> dict[str, Any]:
    return {
        "case": case.name,
        "verdict": result_row["verdict"],
        DECISION_COLUMN: decision.action,
        REASON_COLUMN: decision.reason,
        **result_row,
        "folder": directory_name if _is_fitted(result_row) else "",
        "input": get_input_name(case.scan_path),
    }


def _add_extra_columns(rows: list[dict[str, Any]], cases: list[CaseFiles]) -> list[dict[str, Any]]:
    written_columns = {name for row in rows for name in row}
    return [
        row
        | {
            f"{heading} (yours)" if heading in written_columns else heading: cell
            for heading, cell in case.extra_columns.items()
            if normalize_heading(heading) not in REVIEW_COLUMNS
        }
        for row, case in zip(rows, cases, strict=True)
    ]
