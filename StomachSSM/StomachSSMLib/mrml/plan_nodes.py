"""The nodes that show a plan, and the scene's choice of operation and tumour."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from slicer.i18n import tr as _

from stomach_ssm.geometry.polylines import resample_polyline
from stomach_ssm.planning.plan import Plan
from stomach_ssm.rendering.color_scales import REMNANT_COLOR, RESECTED_COLOR

from .measurements import append_verdict_suffix
from .nodes import show_curve, show_surface
from .parameter_node import ParameterStore
from .shape_display import REMNANT_ROLE, RESECTED_ROLE

STAPLE_LINE_ROLES = ("StapleLine", "SecondStapleLine")
_STAPLE_POINT_COUNT = 60
_STAPLE_LINE_COLOR = (0.15, 0.15, 0.2)


@dataclass(frozen=True)
class PlanSelection:
    """The operation that is shown, and which part of the tumour's node is the tumour."""

    PARAMETER_NAME: ClassVar[str] = "PlanSelection"

    operation: str = "sleeve"
    tumor_segment_id: str = ""
    tumor_radius_mm: float = 15.0

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Read the stored form. Raises KeyError if a key of `to_dict` is missing."""
        return cls(document["operation"], document["tumour_segment"], document["tumour_radius_mm"])

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, whose keys must not change."""
        return {
            "operation": self.operation,
            "tumour_segment": self.tumor_segment_id,
            "tumour_radius_mm": self.tumor_radius_mm,
        }


def show_plan(store: ParameterStore, plan: Plan, is_new_stomach: bool) -> None:
    """Show the remnant and the staple lines in the translucent stomach.

    Closing the resected part takes too long for a drag, so only the export has it.
    """
    models = []
    if is_new_stomach or not store.get_node(RESECTED_ROLE):
        # Moved outward, so that it does not flicker where the remnant has the same wall.
        stomach = plan.wall.surface
        outline = stomach.with_vertices(stomach.vertices + 0.5 * stomach.normals)
        name = _("Stomach outline (for display only)")
        models.append((RESECTED_ROLE, name, outline, RESECTED_COLOR, 0.3))
    if plan.preview:
        names = {"sleeve": _("Sleeve remnant"), "bypass": _("Bypass pouch")}
        name = append_verdict_suffix(names.get(plan.operation, _("Remnant")), plan.verdict)
        models.append((REMNANT_ROLE, name, plan.preview, REMNANT_COLOR, 1.0))
    else:
        store.remove_nodes(REMNANT_ROLE)
    for role, name, surface, color, opacity in models:
        display = show_surface(store, role, name, surface, {}).GetDisplayNode()
        display.SetColor(np.divide(color, 255))
        display.SetOpacity(opacity)
        display.SetVisibility2D(role == REMNANT_ROLE)
    store.remove_nodes(*STAPLE_LINE_ROLES[len(plan.staple_lines) :])
    for role, loop in zip(STAPLE_LINE_ROLES, plan.staple_lines.values(), strict=False):
        points = resample_polyline(loop, _STAPLE_POINT_COUNT + 1)[:-1]
        name = append_verdict_suffix(_("Staple line"), plan.verdict)
        show_curve(store, role, name, points, _STAPLE_LINE_COLOR, is_closed=True)


def remove_plan(store: ParameterStore) -> None:
    """Remove the nodes of `show_plan`."""
    store.remove_nodes(REMNANT_ROLE, RESECTED_ROLE, *STAPLE_LINE_ROLES)
