"""The export formats and their options. It imports no NumPy, so that `--help` can use it."""

from collections.abc import Mapping
from pathlib import Path

from ..core.errors import InputError

DEFAULT_THICKNESS_MM = 3.0
EXPORT_FORMATS = {
    "surface": (".stl", ".obj", ".ply", ".vtp", ".vtk", ".glb"),
    "labels": (".nii.gz", ".nii", ".seg.nrrd", ".nrrd"),
    "dicom": (".dcm",),
    "simulation": (".vtu", ".inp", ".msh"),
    "model": (".h5",),
}
EXPORT_SUFFIXES = tuple(suffix for suffixes in EXPORT_FORMATS.values() for suffix in suffixes)
_KINDS_BY_OPTION = {"rtstruct": "dicom", "thickness_mm": "simulation"}


def select_export_format(path: Path) -> tuple[str, str]:
    """Return the key of `EXPORT_FORMATS` and the suffix. Raises InputError for another suffix."""
    for kind, suffixes in EXPORT_FORMATS.items():
        # Scalismo opens only a lowercase suffix.
        name = path.name if kind == "model" else path.name.lower()
        if suffix := next(filter(name.endswith, suffixes), None):
            return kind, suffix
    raise InputError(
        f"The suffix selects the format. Choose a name ending in {', '.join(EXPORT_SUFFIXES)}.",
        code="unsupported_output_suffix",
        path=path,
    )


def check_export_options(kind: str, options: Mapping[str, object]) -> None:
    """Raise InputError if one of `options` is set, and would have no effect on a `kind` of file."""
    for name, value in options.items():
        if value and kind != _KINDS_BY_OPTION[name]:
            suffixes = ", ".join(EXPORT_FORMATS[_KINDS_BY_OPTION[name]])
            raise InputError(
                f"`{name}` applies only to {suffixes}. Omit it, or change the suffix.",
                code="unsupported_export_option",
                parameters=(name,),
            )
