"""The three evaluation curves as Slicer plots, each beside the bundled model's."""

from __future__ import annotations

from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from StomachSSMLib.mrml.parameter_node import Node, ParameterStore

EVALUATION_CURVE_NAMES = ("compactness", "generalisation_mm", "specificity_mm")
# Any number that Slicer and other extensions do not use.
PLOTS_LAYOUT_ID = 7431
_SERIES_COLORS = {"new": (0.85, 0.3, 0.1), "bundled": (0.35, 0.45, 0.6)}


def update_plot_nodes(store: ParameterStore, curves: dict[str, list[dict[str, Any]]]) -> None:
    """Create or update the charts. `curves` has the rows of the "new" and the "bundled" model."""
    chart_texts = (
        (_("Compactness"), _("Fraction of the variance")),
        (_("Generalisation"), _("mm from the test scans")),
        (_("Specificity"), _("mm to the nearest training shape")),
    )
    for curve_name, (title, y_axis_title) in zip(EVALUATION_CURVE_NAMES, chart_texts, strict=True):
        chart = store.get_or_create_node(curve_name, "vtkMRMLPlotChartNode", title)
        chart.RemoveAllPlotSeriesNodeIDs()
        for model_name, rows in curves.items():
            if points := [
                (row["components"], row[curve_name]) for row in rows if row[curve_name] is not None
            ]:
                chart.AddAndObservePlotSeriesNodeID(
                    _update_series_node(store, curve_name, model_name, points).GetID()
                )
        is_empty = not chart.GetNumberOfPlotSeriesNodes()
        chart.SetTitle(_("{title}: no test scans").format(title=title) if is_empty else title)
        chart.SetXAxisTitle(_("Modes"))
        chart.SetYAxisTitle(y_axis_title)


def show_plot_layout(store: ParameterStore) -> None:
    """Switch to a layout with the three plots in a row, below the 3D view."""
    plot_views = "".join(
        f'<item><view class="vtkMRMLPlotViewNode" singletontag="Stomach_{curve_name}">'
        f'<property name="viewlabel" action="default">{view_number}</property></view></item>'
        for view_number, curve_name in enumerate(EVALUATION_CURVE_NAMES, start=1)
    )
    layout = get_layout_node(store.scene)
    if not layout.IsLayoutDescription(PLOTS_LAYOUT_ID):
        layout.AddLayoutDescription(
            PLOTS_LAYOUT_ID,
            '<layout type="vertical"><item><view class="vtkMRMLViewNode" singletontag="1"/></item>'
            f'<item><layout type="horizontal">{plot_views}</layout></item></layout>',
        )
    layout.SetViewArrangement(PLOTS_LAYOUT_ID)
    for curve_name in EVALUATION_CURVE_NAMES:
        view = store.scene.GetSingletonNode(f"Stomach_{curve_name}", "vtkMRMLPlotViewNode")
        if view and store.get_node(curve_name):
            view.SetPlotChartNodeID(store.get_node(curve_name).GetID())


def get_layout_node(scene: Any) -> Node:
    """Return the singleton that holds the view layout."""
    return scene.GetSingletonNode("vtkMRMLLayoutNode", "vtkMRMLLayoutNode")


def _update_series_node(
    store: ParameterStore, curve_name: str, model_name: str, points: list[tuple[int, float]]
) -> Node:
    table = store.get_or_create_node(
        f"{curve_name} {model_name} table", "vtkMRMLTableNode", f"{curve_name}, {model_name} model"
    )
    slicer.util.updateTableFromArray(table, np.array(points, float), ["components", curve_name])
    name = _("New model") if model_name == "new" else _("Bundled model")
    series = store.get_or_create_node(
        f"{curve_name} {model_name} series", "vtkMRMLPlotSeriesNode", name
    )
    series.SetAndObserveTableNodeID(table.GetID())
    series.SetXColumnName("components")
    series.SetYColumnName(curve_name)
    series.SetPlotType(slicer.vtkMRMLPlotSeriesNode.PlotTypeScatter)
    series.SetColor(_SERIES_COLORS[model_name])
    return series
