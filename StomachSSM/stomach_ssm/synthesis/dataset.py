"""Writing of a data set, resumable after an interruption at any point."""

from __future__ import annotations

import json
import shutil
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.parallel import TaskExecutor
from ..core.version import __version__
from ..io import datasets
from ..io.atomic import (
    back_up_if_modified,
    check_output_paths,
    compute_checksum,
    remove_staging_directories,
    translate_write_errors,
    write_bytes_atomically,
    write_text_atomically,
)
from ..io.coordinates import convert_to_lps
from ..io.filenames import (
    CONTACT_SHEET_FILENAME,
    DATASET_ARRAY_FILENAME,
    DATASET_JOURNAL_FILENAME,
    DATASET_METADATA_FILENAME,
    DATASET_TABLE_FILENAME,
)
from ..io.locks import lock_output_directory
from ..io.meshes import serialize_mesh
from ..io.read_errors import check_format_version, get_field, translate_read_errors
from ..io.tables import serialize_csv
from ..measurement.surface_measurements import SurfaceMeasurements
from .contact_sheet import render_contact_sheet
from .settings import DATASET_FORMATS, MAX_SHAPE_COUNT
from .sources import SHAPE_CHUNK_SIZE, ShapeSource
from .validation import REJECTION_DESCRIPTIONS

FORMAT_VERSION = 1
_PARTS_DIRECTORY_NAME = ".parts"
_TRACTS_DIRECTORY_NAME = "tracts"
# The journal's keys are a stored format. In every table, shape_type is the measured type's name.
_COLUMNS_BY_JOURNAL_KEY = {"shape_type": "target_shape_type", "nearest_type": "shape_type"}

type JournalEntry = dict[str, Any]


@dataclass(frozen=True)
class DatasetSummary:
    """The result of `write_dataset`. Of `shape_count` shapes, this run wrote `generated_count`."""

    shape_count: int
    generated_count: int
    repaired_filenames: list[str]
    rejection_counts: Counter[str]

    def format_summary(self) -> list[str]:
        """Return lines for the user on the repaired files, rejected samples and shape counts."""
        sample_count = self.shape_count + self.rejection_counts.total()
        return [
            *(
                f"{name} was damaged or changed. It is kept as .damaged, and was made again."
                for name in self.repaired_filenames
            ),
            *(
                f"Rejected {count:,} of {sample_count:,} draws "
                f"({count / sample_count:.1%}): {cause_description}."
                for cause, cause_description in REJECTION_DESCRIPTIONS.items()
                if (count := self.rejection_counts[cause])
            ),
            f"The data set holds {self.shape_count:,} valid shapes, "
            f"{self.generated_count:,} of them new.",
        ]


def write_dataset(
    source: ShapeSource,
    count: int,
    output_directory: Path,
    executor: TaskExecutor,
    file_format: str = "vtp",
    overwrite: bool = False,
) -> DatasetSummary:
    """Write `count` shapes, reusing those in `output_directory` with the same configuration.

    Raises InputError if `count` or `file_format` is invalid, or if the directory has a data set
    with another configuration and `overwrite` is not set.
    """
    if file_format not in DATASET_FORMATS:
        raise InputError(
            f"The file format {file_format!r} is not supported. "
            f"Use one of {', '.join(DATASET_FORMATS)}.",
            code="unsupported_dataset_format",
        )
    if not 1 <= count <= MAX_SHAPE_COUNT:
        raise InputError(
            f"The value {count:,} of `count` is out of range. Use 1 to {MAX_SHAPE_COUNT:,} shapes.",
            code="shape_count_out_of_range",
            parameters=("count",),
        )
    with lock_output_directory(output_directory):
        _prepare_output_directory(
            output_directory, _build_configuration(source, file_format), overwrite
        )
        return _complete_dataset(source, count, output_directory, executor, file_format)


def _complete_dataset(
    source: ShapeSource,
    count: int,
    output_directory: Path,
    executor: TaskExecutor,
    file_format: str,
) -> DatasetSummary:
    entries = datasets.read_journal(output_directory)
    count = max(count, max(entries, default=-1) + 1)
    repaired_filenames = _unpack_array(output_directory, source, entries)
    missing_indices = [
        index
        for index in range(count)
        if not _verify_shape_files(output_directory, entries.get(index), repaired_filenames)
    ]
    is_stale = bool(missing_indices) or not all(
        (output_directory / name).exists()
        for name in (DATASET_TABLE_FILENAME, CONTACT_SHEET_FILENAME)
    )
    if is_stale:
        if entries:
            _back_up_edited_table(
                output_directory / DATASET_TABLE_FILENAME,
                [entries[index]["row"] for index in sorted(entries)],
            )
        # These files must describe the complete data set whenever they exist.
        for name in (DATASET_TABLE_FILENAME, CONTACT_SHEET_FILENAME):
            (output_directory / name).unlink(missing_ok=True)
    task = partial(_serialize_shape, source, file_format)
    for entry, files in executor.stream_results(
        task, missing_indices, "Making shapes", SHAPE_CHUNK_SIZE
    ):
        for name, content in files.items():
            write_bytes_atomically(output_directory / name, content)
        datasets.append_journal_entry(output_directory, entry)
        entries[entry["row"]["index"]] = entry

    rows = [entries[index]["row"] for index in range(count)]
    rejection_counts: Counter[str] = sum(
        (Counter(entry["rejected"]) for entry in entries.values()), Counter()
    )
    if file_format == "npz":
        part_paths = [
            output_directory / _format_shape_filename(index, "npz") for index in range(count)
        ]
        datasets.write_shape_array(part_paths, source.anatomy.faces, output_directory)
        shutil.rmtree(output_directory / _PARTS_DIRECTORY_NAME)
    if is_stale:
        _write_metadata(
            output_directory,
            _build_configuration(source, file_format),
            count=count,
            rejected=rejection_counts,
        )
        write_bytes_atomically(output_directory / DATASET_TABLE_FILENAME, _serialize_table(rows))
        write_bytes_atomically(
            output_directory / CONTACT_SHEET_FILENAME, render_contact_sheet(source, rows, executor)
        )
    return DatasetSummary(count, len(missing_indices), repaired_filenames, rejection_counts)


def _serialize_table(rows: list[dict[str, Any]]) -> bytes:
    return serialize_csv(
        [{_COLUMNS_BY_JOURNAL_KEY.get(key, key): row[key] for key in row} for row in rows]
    )


def _back_up_edited_table(path: Path, rows: list[dict[str, Any]]) -> None:
    # Up to release 0.2, the table had the journal's keys.
    if path.is_file() and path.read_bytes() != serialize_csv(rows):
        back_up_if_modified(path, compute_checksum(_serialize_table(rows)))


def has_conflicting_dataset(source: ShapeSource, output_directory: Path, file_format: str) -> bool:
    """Return whether `output_directory` has a data set with a different configuration."""
    return (output_directory / DATASET_METADATA_FILENAME).exists() and bool(
        _find_differing_key(output_directory, _build_configuration(source, file_format))
    )


def _build_configuration(source: ShapeSource, file_format: str) -> dict[str, Any]:
    return {**source.configuration, "file_format": file_format}


def _find_differing_key(output_directory: Path, configuration: dict[str, Any]) -> str | None:
    """Return the first key of `configuration` whose value in dataset.json differs, if any."""
    with translate_read_errors(
        output_directory / DATASET_METADATA_FILENAME, "a data set's description"
    ):
        metadata = json.loads((output_directory / DATASET_METADATA_FILENAME).read_bytes())
        check_format_version(get_field(metadata, "format_version", int), FORMAT_VERSION)
    return next((key for key, value in configuration.items() if metadata.get(key) != value), None)


def _prepare_output_directory(
    output_directory: Path, configuration: dict[str, Any], overwrite: bool
) -> None:
    """Check that an existing data set can be resumed, or start an empty one."""
    remove_staging_directories(output_directory)
    if (output_directory / DATASET_METADATA_FILENAME).exists() and not overwrite:
        if differing_key := _find_differing_key(output_directory, configuration):
            raise InputError(
                "The directory contains a data set that differs in its "
                f"{differing_key.replace('_', ' ')}. Choose another directory, or set `overwrite`.",
                code="dataset_conflict",
                path=output_directory,
                parameters=("overwrite",),
            )
        return
    locations = [
        (f"{_TRACTS_DIRECTORY_NAME}/", "vtp"),
        (f"{_PARTS_DIRECTORY_NAME}/", "npy"),
        *(("", extension) for extension in DATASET_FORMATS),
    ]
    patterns = [f"{prefix}stomach_{'[0-9]' * 6}.{extension}" for prefix, extension in locations]
    patterns += [
        DATASET_JOURNAL_FILENAME,
        DATASET_TABLE_FILENAME,
        CONTACT_SHEET_FILENAME,
        DATASET_ARRAY_FILENAME,
    ]
    existing_paths = [path for pattern in patterns for path in output_directory.glob(pattern)]
    check_output_paths(
        output_directory,
        [str(path.relative_to(output_directory)) for path in existing_paths],
        overwrite,
    )
    with translate_write_errors(output_directory):
        # Delete the metadata first, so that an interrupted run cannot resume with stale shapes.
        for path in (output_directory / DATASET_METADATA_FILENAME, *existing_paths):
            path.unlink(missing_ok=True)
    _write_metadata(output_directory, configuration)


def _write_metadata(
    output_directory: Path, configuration: dict[str, Any], **statistics: Any
) -> None:
    # The version is informational: a data set from an earlier release must remain resumable.
    document = {
        "format_version": FORMAT_VERSION,
        **statistics,
        **configuration,
        "stomach_ssm_version": __version__,
    }
    write_text_atomically(
        output_directory / DATASET_METADATA_FILENAME, json.dumps(document, indent=2)
    )


def _unpack_array(
    output_directory: Path, source: ShapeSource, entries: dict[int, JournalEntry]
) -> list[str]:
    """Split shapes.npz into one file per shape, so that it can be extended.

    Returns a list with its filename if it is damaged, and an empty list otherwise.
    """
    if not (output_directory / DATASET_ARRAY_FILENAME).exists():
        return []
    try:
        shapes = datasets.read_shape_array(
            output_directory / DATASET_ARRAY_FILENAME, source.anatomy.faces
        )
    except InputError:
        return [_rename_damaged_file(output_directory / DATASET_ARRAY_FILENAME)]
    for index, vertices in enumerate(shapes):
        name, content = _format_shape_filename(index, "npz"), datasets.serialize_vertices(vertices)
        expected_checksum = entries[index]["checksums"].get(name) if index in entries else None
        if compute_checksum(content) != expected_checksum:
            return [_rename_damaged_file(output_directory / DATASET_ARRAY_FILENAME)]
        write_bytes_atomically(output_directory / name, content)
    return []


def _verify_shape_files(
    output_directory: Path, entry: JournalEntry | None, repaired_filenames: list[str]
) -> bool:
    """Return whether the files of `entry` are intact. Modified ones are renamed and recorded."""
    if not entry:
        return False
    paths = {output_directory / name: expected for name, expected in entry["checksums"].items()}
    for path, expected in paths.items():
        if path.exists() and compute_checksum(path.read_bytes()) != expected:
            repaired_filenames.append(_rename_damaged_file(path))
    return all(path.exists() for path in paths)


def _rename_damaged_file(path: Path) -> str:
    """Rename `path` instead of deleting it, since the change may be intentional."""
    with translate_write_errors(path.parent):
        path.replace(path.with_name(f"{path.name}.damaged"))
    return path.name


def _format_shape_filename(index: int, file_format: str) -> str:
    stem = f"stomach_{index:06}"
    return (
        f"{_PARTS_DIRECTORY_NAME}/{stem}.npy" if file_format == "npz" else f"{stem}.{file_format}"
    )


def _serialize_shape(
    source: ShapeSource, file_format: str, index: int
) -> tuple[JournalEntry, dict[str, bytes]]:
    """Return the journal entry and the file contents of shape `index`.

    Only the caller writes files, so remote workers need no shared file system.
    """
    surface, table_columns, rejection_counts, tract = source.sample_shape(index)
    name, anatomy = _format_shape_filename(index, file_format), source.anatomy
    if file_format == "npz":
        files = {name: datasets.serialize_vertices(surface.vertices)}
    else:
        files = {name: serialize_mesh(surface, f".{file_format}", {"region": anatomy.regions})}
    if tract:
        tract_name = f"{_TRACTS_DIRECTORY_NAME}/{_format_shape_filename(index, 'vtp')}"
        files[tract_name] = serialize_mesh(tract.surface, ".vtp", {"part": tract.part_indices})
    row = {
        "index": index,
        "file": DATASET_ARRAY_FILENAME if file_format == "npz" else name,
        **{
            "nearest_type" if key == "shape_type" else key: value
            for key, value in SurfaceMeasurements(surface, anatomy).values.items()
        },
        **table_columns,
        **{
            f"{label}_{axis}_mm": coordinate_mm
            for label, position in anatomy.get_landmark_positions(surface.vertices).items()
            for axis, coordinate_mm in zip("LPS", convert_to_lps(position).tolist(), strict=True)
        },
    }
    checksums = {name: compute_checksum(content) for name, content in files.items()}
    return {"row": row, "rejected": rejection_counts, "checksums": checksums}, files
