"""The names of the files that a plan writes."""

from pathlib import Path

STAPLE_LINE_FILENAME, BOUGIE_FILENAME = "staple_line.mrk.json", "bougie.vtp"
# For each operation, the meshes of the part that stays in the alimentary tract and of the rest.
PART_FILENAMES = {
    "sleeve": ("remnant.vtp", "resected.vtp"),
    "bypass": ("pouch.vtp", "excluded.vtp"),
    "gastrectomy": ("remnant.vtp", "resected.vtp"),
}


def find_planned_operations(directory: Path) -> list[str]:
    """Return the operations whose summary is in `directory`."""
    return [name for name in PART_FILENAMES if (directory / f"{name}.json").is_file()]


def list_plan_filenames(operation: str, directory: Path) -> tuple[str, ...]:
    """Return the files that planning `operation` into `directory` replaces, the summary last.

    They include those of another operation's plan there, since the two share some names.
    """
    operations = [name for name in find_planned_operations(directory) if name != operation]
    filenames = [STAPLE_LINE_FILENAME]
    for name in (*operations, operation):
        filenames += [*PART_FILENAMES[name], *[BOUGIE_FILENAME] * (name == "sleeve")]
        filenames += [f"{name}.html", f"{name}.json"]
    return tuple(dict.fromkeys(filenames))
