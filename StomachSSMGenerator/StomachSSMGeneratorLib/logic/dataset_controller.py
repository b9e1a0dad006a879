"""Generates a data set in the worker process, and browses it."""

import os
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from stomach_ssm.core.errors import InputError
from stomach_ssm.geometry.surface import Surface
from stomach_ssm.io.datasets import read_journal, read_shape
from stomach_ssm.io.filenames import DATASET_JOURNAL_FILENAME
from stomach_ssm.synthesis.dataset import has_conflicting_dataset
from stomach_ssm.synthesis.sources import GeneratorSource
from StomachSSMLib.jobs.job_files import Task
from StomachSSMLib.jobs.job_runner import JobRunner
from StomachSSMLib.mrml.parameter_node import ParameterStore

from ..mrml.settings import DatasetSettings, PreviewSettings
from .design_controller import DesignController
from .job_controller import JobController


class DatasetController(JobController):
    """`summary_lines` describe the last job. `browse_error` concerns the browsed shape."""

    def __init__(self, store: ParameterStore, design: DesignController, runner: JobRunner) -> None:
        super().__init__(store, runner)
        self.summary_lines: list[str] = []
        self.browse_error: InputError | None = None
        self._design = design
        self._rows_cache: tuple[object, list[dict[str, Any]]] = None, []

    @property
    def output_directory(self) -> Path:
        """The data set's directory, as entered."""
        return Path(self.store.get_settings(DatasetSettings).output_directory)

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The table rows of the finished shapes. Empty while a job is writing them."""
        journal_path = self.output_directory / DATASET_JOURNAL_FILENAME
        if self.get_unmet_precondition() or self.progress or not os.access(journal_path, os.R_OK):
            return []
        cache_key = journal_path, journal_path.stat().st_mtime_ns
        if self._rows_cache[0] != cache_key:
            entries = read_journal(self.output_directory)
            self._rows_cache = cache_key, [entries[index]["row"] for index in sorted(entries)]
        return self._rows_cache[1]

    @property
    def browsed_row(self) -> dict[str, Any] | None:
        """The row of the shape that the preview shows in place of the design, if any."""
        index = self.store.get_settings(PreviewSettings).browsed_index
        if index is None or index >= len(rows := self.rows):
            return None
        return rows[index]

    def get_unmet_precondition(self) -> str:
        """Return why no data set can be generated, or ""."""
        if not self.output_directory.is_absolute():
            return _("Choose a directory for the data set.")
        return ""

    def has_conflicting_dataset(self) -> bool:
        """Return whether the directory holds a data set that was made with other settings."""
        settings = self.store.get_settings(DatasetSettings)
        source = GeneratorSource(
            self._design.generator, self._design.build_preset(), settings.seed, settings.tract
        )
        return has_conflicting_dataset(source, self.output_directory, settings.file_format)

    def start_generation(self, overwrite: bool = False) -> None:
        """Start or resume the job. Raises InputError if the directory or a range is invalid."""
        if message := self.get_unmet_precondition():
            raise InputError(message, code="no_output_directory")
        settings = self.store.get_settings(DatasetSettings)
        options = {
            "output_directory": settings.output_directory,
            "shape_count": settings.shape_count,
            "seed": settings.seed,
            "ranges": self._design.build_preset().ranges,
            "file_format": settings.file_format,
            "tract": settings.tract,
            "overwrite": overwrite,
        }
        self.summary_lines = []
        self.submit_task(Task("run_generate_task", options))

    def cancel_generation(self) -> None:
        """Kill the job. A later `start_generation` resumes it."""
        self.summary_lines = [_("Stopped. The finished shapes are kept.")]
        self.cancel_job()

    def handle_result(self, result: dict[str, Any]) -> None:
        """Keep the job's summary."""
        self.summary_lines = result["summary_lines"]

    def read_browsed_surface(self) -> Surface | None:
        """Return the shape of `browsed_row`. If it cannot be read, set `browse_error`."""
        if not (row := self.browsed_row):
            return None
        faces = self._design.generator.template.anatomy.faces
        try:
            return Surface(read_shape(self.output_directory, row, faces), faces)
        except InputError as error:
            self.browse_error = error
            return None
