"""The output files of a plan."""

from pathlib import Path

from ..core.landmarks import LANDMARK_COLORS
from ..io.atomic import stage_output_files, write_files
from ..io.markups import serialize_curves
from ..io.meshes import serialize_mesh
from ..io.plan_files import (
    BOUGIE_FILENAME,
    PART_FILENAMES,
    STAPLE_LINE_FILENAME,
    list_plan_filenames,
)
from ..planning.plan import PLAN_DISCLAIMER, Plan
from ..rendering.color_scales import REMNANT_COLOR, RESECTED_COLOR
from .html import load_page_template
from .output_files import serialize_summary
from .plan_figures import BOUGIE_COLOR, STAPLE_LINE_COLOR, TUMOR_COLOR, render_plan_views
from .plan_text import format_plan_rows, format_plan_title


def write_plan(plan: Plan, output_directory: Path | str, overwrite: bool = False) -> None:
    """Write the meshes, the staple line, the page and the summary of `plan`: all or none.

    Raises InputError if the directory is not writable, or if a file exists and not `overwrite`.
    """
    remnant_filename, resected_filename = PART_FILENAMES[plan.operation]
    meshes = {
        remnant_filename: plan.remnant,
        resected_filename: plan.resected,
        BOUGIE_FILENAME: plan.bougie.build_surface() if plan.bougie else None,
    }
    summary = {
        "notice": PLAN_DISCLAIMER,
        "operation": plan.operation,
        "settings": plan.settings.to_dict(),
        "measurements": plan.measurements,
        "calibre": plan.calibre and plan.calibre.to_dict(),
    }
    lines = {name: loop[:-1:2] for name, loop in plan.staple_lines.items()}
    files = {
        **{name: serialize_mesh(mesh, ".vtp") for name, mesh in meshes.items() if mesh},
        STAPLE_LINE_FILENAME: serialize_curves(lines, is_closed=True).encode(),
        f"{plan.operation}.html": _render_page(plan).encode(),
        f"{plan.operation}.json": serialize_summary(plan, summary),
    }
    directory = Path(output_directory)
    filenames = list_plan_filenames(plan.operation, directory)
    with stage_output_files(directory, filenames, overwrite) as staging_directory:
        write_files(files, staging_directory)


def write_sleeve(sleeve: Plan, output_directory: Path | str, overwrite: bool = False) -> None:
    """Write a sleeve's plan, as `write_plan` does."""
    write_plan(sleeve, output_directory, overwrite)


def _render_page(plan: Plan) -> str:
    legend = {
        "Kept wall": REMNANT_COLOR,
        "Excluded" if plan.operation == "bypass" else "Resected": RESECTED_COLOR,
        "Staple line, dashed on the far wall": STAPLE_LINE_COLOR,
        **({"Bougie": BOUGIE_COLOR} if plan.bougie else {}),
        **({} if plan.tumor_distances_mm is None else {"Tumour": TUMOR_COLOR}),
    }
    return load_page_template("plan").render(
        plan=plan,
        title=format_plan_title(plan),
        disclaimer=PLAN_DISCLAIMER,
        views=render_plan_views(plan),
        legends=[legend, LANDMARK_COLORS],
        tables={
            "Result": format_plan_rows(plan.measurements),
            "Settings": format_plan_rows(plan.settings.to_dict(), "g"),
        },
    )
