"""A statistical shape model of the stomach. For research; not a medical device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .core.version import __version__ as __version__

if TYPE_CHECKING:
    from .core.errors import InputError as InputError
    from .evaluation.rater_agreement import measure_agreement as measure_agreement
    from .export.exporter import export_result as export_result
    from .fitting.pipeline import fit as fit
    from .fitting.pipeline import fit_many as fit_many
    from .fitting.pipeline import fit_shape as fit_shape
    from .fitting.result import Fit as Fit
    from .fitting.scan_loader import read_scan as read_scan
    from .fitting.subject import Subject as Subject
    from .geometry.pose import Pose as Pose
    from .geometry.surface import Surface as Surface
    from .io.images import read_ct as read_ct
    from .io.model_file import bundled_model as bundled_model
    from .io.model_file import read_model as read_model
    from .io.model_file import write_model as write_model
    from .model.shape_model import ShapeModel as ShapeModel
    from .planning.bypass import BypassPlanner as BypassPlanner
    from .planning.gastrectomy import GastrectomyPlanner as GastrectomyPlanner
    from .planning.settings import BypassSettings as BypassSettings
    from .planning.settings import GastrectomySettings as GastrectomySettings
    from .planning.settings import SleeveSettings as SleeveSettings
    from .planning.sleeve import SleevePlanner as SleevePlanner
    from .planning.tumor import Tumor as Tumor
    from .planning.tumor_file import read_tumor as read_tumor
    from .registration.settings import Solver as Solver
    from .reporting.analysis import write_analysis as write_analysis
    from .reporting.comparison import write_comparison as write_comparison
    from .reporting.plan import write_plan as write_plan
    from .reporting.plan import write_sleeve as write_sleeve
    from .reporting.results import write_results as write_results
    from .scan.scan import Scan as Scan
    from .segmentation.ct_cases import check_scan_against_ct as check_scan_against_ct
    from .segmentation.ct_cases import fit_ct as fit_ct
    from .segmentation.pipeline import segment as segment
    from .segmentation.pipeline import segment_file as segment_file
    from .statistics.analysis import analyze as analyze
    from .statistics.group_tests import compare_groups as compare_groups
    from .statistics.paired_comparison import compare_fits as compare_fits
    from .synthesis.generator import Generator as Generator


# The module of each public name. It is imported on first use, so that `--help` imports no NumPy.
_PUBLIC_MODULES = {
    "BypassPlanner": "planning.bypass",
    "BypassSettings": "planning.settings",
    "Fit": "fitting.result",
    "GastrectomyPlanner": "planning.gastrectomy",
    "GastrectomySettings": "planning.settings",
    "Generator": "synthesis.generator",
    "InputError": "core.errors",
    "Pose": "geometry.pose",
    "Scan": "scan.scan",
    "ShapeModel": "model.shape_model",
    "SleevePlanner": "planning.sleeve",
    "SleeveSettings": "planning.settings",
    "Solver": "registration.settings",
    "Subject": "fitting.subject",
    "Surface": "geometry.surface",
    "Tumor": "planning.tumor",
    "analyze": "statistics.analysis",
    "bundled_model": "io.model_file",
    "check_scan_against_ct": "segmentation.ct_cases",
    "compare_fits": "statistics.paired_comparison",
    "compare_groups": "statistics.group_tests",
    "export_result": "export.exporter",
    "fit": "fitting.pipeline",
    "fit_ct": "segmentation.ct_cases",
    "fit_many": "fitting.pipeline",
    "fit_shape": "fitting.pipeline",
    "measure_agreement": "evaluation.rater_agreement",
    "read_ct": "io.images",
    "read_model": "io.model_file",
    "read_scan": "fitting.scan_loader",
    "read_tumor": "planning.tumor_file",
    "segment": "segmentation.pipeline",
    "segment_file": "segmentation.pipeline",
    "write_analysis": "reporting.analysis",
    "write_comparison": "reporting.comparison",
    "write_model": "io.model_file",
    "write_plan": "reporting.plan",
    "write_results": "reporting.results",
    "write_sleeve": "reporting.plan",
}
__all__ = list(_PUBLIC_MODULES)


def __getattr__(name: str) -> Any:
    """Import a public name lazily. Raises AttributeError for any other name."""
    if name not in _PUBLIC_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_PUBLIC_MODULES[name]}", __name__), name)
