import ctypes.util
import sys

import numpy as np
import pytest
from PIL import Image
from scene_helpers import store_fit

from slicer_host.rendering import create_3d_view, create_slice_view
from StomachSSMLib.mrml.settings import DisplaySettings

pytestmark = pytest.mark.skipif(
    sys.platform == "linux" and not ctypes.util.find_library("EGL"),
    reason="off-screen views need EGL",
)


def count_pixels(pixels, color):
    """Count the pixels with the hue of `color`, at any brightness."""
    cosines = (pixels @ np.array(color)) / (
        np.linalg.norm(pixels, axis=2) * np.linalg.norm(color) + 1e-9
    )
    return int(((cosines > 0.997) & (pixels.max(axis=2) > 60)).sum())


@pytest.fixture
def render_view(example_logic, example_fit, tmp_path):
    views = {
        make_view: make_view(example_fit.surface.center)
        for make_view in (create_3d_view, create_slice_view)
    }
    example_logic.landmarks.ensure_points().apply_proposals(example_fit.landmarks)
    store_fit(example_logic, example_fit)

    def render_view(name, make_view, **settings):
        example_logic.store.update_settings(DisplaySettings, **settings)
        example_logic.update_scene()
        pixels = views[make_view].capture_pixels()
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")
        return pixels

    yield render_view
    for view in views.values():
        view.close()


def test_3d_view_shows_heatmap_legend_regions_and_landmarks(example_logic, render_view):
    far_color, legend = (10, 25, 90), np.s_[:, 500:]
    fit = render_view("fit", create_3d_view)
    assert count_pixels(fit[legend], far_color) > 20
    assert count_pixels(fit, (150, 40, 200)) > 50
    example_logic.exploration.set_mode_coefficient(0, 2.5)
    assert (
        count_pixels(render_view("moved", create_3d_view), far_color)
        > count_pixels(fit, far_color) + 5000
    )
    assert count_pixels(render_view("signed", create_3d_view, signed=True), (180, 30, 35)) > 5000
    assert (
        count_pixels(render_view("scan", create_3d_view, coloring="scan_to_model"), (30, 70, 170))
        > 200
    )
    example_logic.exploration.reset_to_fit()
    regions = render_view("regions", create_3d_view, coloring="regions")
    assert (
        min(count_pixels(regions, (150, 210, 150)), count_pixels(regions, (120, 190, 240))) > 1000
    )
    assert (
        count_pixels(render_view("plain", create_3d_view, coloring="plain")[legend], far_color) == 0
    )


def test_slice_view_shows_outline_on_surface(example_logic, render_view):
    fit = example_logic.fitting.result
    example_logic.landmarks.points.node.SetDisplayVisibility(False)
    rows, columns = np.nonzero(render_view("outline", create_slice_view).max(axis=2) > 40)
    on_slice = fit.surface.center + np.column_stack(
        [(300 - columns) * 0.4, (250 - rows) * 0.4, 0 * rows]
    )
    assert len(rows) > 500
    assert fit.surface.find_closest_points(on_slice)[0].max() < 1.5
    assert render_view("none", create_slice_view, outline=False).max() == 0
