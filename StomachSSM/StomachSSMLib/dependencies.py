"""The Python packages that Slicer does not bundle. This module imports none of them."""

import sys
import tempfile
from collections.abc import Callable
from importlib import invalidate_caches, metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

REQUIREMENTS_PATH = Path(__file__).parents[1] / "Resources" / "requirements.txt"


def get_requirements_path(feature: str = "") -> Path:
    """Return the file that lists the packages of an optional `feature`, or else those of a fit."""
    return REQUIREMENTS_PATH.with_stem(f"requirements-{feature}") if feature else REQUIREMENTS_PATH


def read_requirements(feature: str = "") -> list[Requirement]:
    """Return the requirements of `feature` that apply to this platform, without markers."""
    lines = get_requirements_path(feature).read_text(encoding="utf-8").splitlines()
    entries = [Requirement(line) for line in lines if line and not line.startswith("#")]
    return [
        Requirement(f"{entry.name}{entry.specifier}")
        for entry in entries
        if not entry.marker or entry.marker.evaluate({"sys_platform": sys.platform})
    ]


def find_missing_packages(feature: str = "") -> list[Requirement]:
    """Return the requirements that are not installed in an accepted version."""
    versions = _get_installed_versions()
    return [
        requirement
        for requirement in read_requirements(feature)
        if requirement.name not in versions
        or not requirement.specifier.contains(versions[requirement.name], prereleases=True)
    ]


def install_missing_packages(pip_install: Callable[[list[str]], object], feature: str = "") -> None:
    """Call `pip_install` with the arguments that install the missing requirements.

    Every other package is pinned to its installed version, so that pip fails rather than replace
    one that Slicer bundles.
    """
    missing_packages = find_missing_packages(feature)
    missing_names = {requirement.name for requirement in missing_packages}
    pins = [
        f"{name}==={version}"
        for name, version in _get_installed_versions().items()
        if name not in missing_names
    ]
    with tempfile.TemporaryDirectory() as directory:
        constraints_path = Path(directory) / "constraints.txt"
        constraints_path.write_text("\n".join(pins), encoding="utf-8")
        pip_install(["--constraint", str(constraints_path), *map(str, missing_packages)])
    invalidate_caches()


def _get_installed_versions() -> dict[str, str]:
    # Reversed, so that the first copy on the import path takes precedence.
    distributions = reversed(
        [package for package in metadata.distributions() if "Name" in package.metadata]
    )
    return {canonicalize_name(package.name): package.version for package in distributions}
