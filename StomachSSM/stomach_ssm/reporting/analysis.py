"""The output files of a cohort analysis."""

import base64
import json
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import batched
from pathlib import Path

import numpy as np

from ..core.version import __version__
from ..io.atomic import check_output_paths, stage_output_files, write_files
from ..io.meshes import serialize_mesh
from ..io.tables import serialize_csv
from ..statistics.result import Analysis
from ..statistics.settings import ANALYSIS_FILENAMES, SIGNIFICANCE_LEVEL
from . import statistics_text
from .html import load_page_template

FORMAT_VERSION = 1
_MAX_SLUG_LENGTH = 40
_FIGURE_FILENAME_PATTERN = r"(effect|predicted|measurements)_[\w~-]*\.(png|svg)"


def write_analysis(
    analysis: Analysis, output_directory: Path | str, overwrite: bool = False, figures: bool = True
) -> None:
    """Write the tables, the surface, the page and its `figures`, or none of them.

    Raises InputError if the directory is not writable, or if a file exists and not `overwrite`.
    """
    directory = Path(output_directory)
    check_output_paths(directory, ANALYSIS_FILENAMES, overwrite)
    files, filenames = _render_figures(analysis) if figures else ({}, {})
    summary = {
        "format_version": FORMAT_VERSION,
        "formula": analysis.design.formula.text,
        "settings": analysis.settings.to_dict(),
        "findings": [finding.to_dict() for finding in analysis.findings],
        "cases_used": len(analysis.case_names),
        "cases_left_out": analysis.exclusions,
        "significant_share": {
            name: effect.is_significant.mean() for name, effect in analysis.effect_maps.items()
        },
        "methods": statistics_text.format_methods(analysis),
        "figures": list(files),
        "stomach_ssm_version": __version__,
    }
    contents = (
        serialize_csv(analysis.rows),
        serialize_csv(analysis.contrast_rows),
        serialize_csv(analysis.cohort_rows),
        serialize_csv(analysis.case_rows),
        _serialize_effects(analysis),
        _render_page(analysis, filenames, files).encode(errors="replace"),
        json.dumps(summary, indent=2).encode(),
    )
    files.update(zip(ANALYSIS_FILENAMES, contents, strict=True))
    # Listing the previous analysis's figures removes those of terms that are gone.
    stale_filenames = [name for name in _read_figure_filenames(directory) if name not in files]
    with stage_output_files(directory, [*stale_filenames, *files], overwrite) as staging_directory:
        write_files(files, staging_directory)


def _render_figures(analysis: Analysis) -> tuple[dict[str, bytes], dict[tuple[str, str], str]]:
    """Return the contents by file name, and the file names by kind and term or column."""
    # matplotlib is slow to import.
    from .analysis_figures import (
        render_effect_figure,
        render_measurement_figure,
        render_prediction_figure,
    )

    files, filenames = {}, {}
    for kind, suffix, render_figure, names in (
        ("effect", "png", render_effect_figure, analysis.effect_maps),
        ("predicted", "png", render_prediction_figure, analysis.predictions),
        ("measurements", "svg", render_measurement_figure, analysis.predictions),
    ):
        for name, slug in _make_slugs(names).items():
            filenames[kind, name] = f"{kind}_{slug}.{suffix}"
            files[filenames[kind, name]] = render_figure(analysis, name)
    return files, filenames


def _make_slugs(names: Iterable[str]) -> dict[str, str]:
    """Return a portable file name part for each name, unique even if case is ignored."""
    slugs, counts = {}, Counter[str]()
    for name in names:
        slug = (
            "_".join(re.findall(r"[A-Za-z0-9]+", name.replace(":", " by ")))[:_MAX_SLUG_LENGTH]
            or "term"
        )
        counts[key := slug.casefold()] += 1
        slugs[name] = slug if counts[key] == 1 else f"{slug}~{counts[key]}"
    return slugs


def _read_figure_filenames(directory: Path) -> list[str]:
    with suppress(KeyError, OSError, TypeError, ValueError):
        names = json.loads((directory / ANALYSIS_FILENAMES[-1]).read_bytes())["figures"]
        return [name for name in names if re.fullmatch(_FIGURE_FILENAME_PATTERN, name)]
    return []


def _serialize_effects(analysis: Analysis) -> bytes:
    arrays = {}
    for name, slug in _make_slugs(analysis.effect_maps).items():
        effect = analysis.effect_maps[name]
        arrays[f"{slug}_estimate"] = effect.estimate_mm.astype(np.float32)
        arrays[f"{slug}_f"] = effect.f.astype(np.float32)
        arrays[f"{slug}_p_adjusted"] = effect.p_adjusted.astype(np.float32)
    return serialize_mesh(analysis.mean_surface, ".vtp", arrays)


def _render_page(
    analysis: Analysis, filenames: dict[tuple[str, str], str], files: dict[str, bytes]
) -> str:
    def encode_data_url(filename: str) -> str:
        media_type = "svg+xml" if filename.endswith(".svg") else "png"
        return f"data:image/{media_type};base64,{base64.b64encode(files[filename]).decode()}"

    return load_page_template("analysis").render(
        analysis=analysis,
        test_rows=analysis.rows,
        contrast_rows=analysis.contrast_rows,
        cohort_table=list(batched(analysis.cohort_rows, len(analysis.group_masks))),
        filenames=filenames,
        encode_data_url=encode_data_url,
        text=statistics_text,
        significance_level=SIGNIFICANCE_LEVEL,
        digest=analysis.model_digest,
    )
