"""Time the Slicer modules' own code on real stomachs, in the mock application.

A slider step runs from the slider's signal to the updated scene and panel; drawing is not in it.
A second fit runs from the button's click to the verdict in the panel.
"""

import time
from collections import defaultdict
from itertools import chain

import numpy as np
import slicer
from features import LARGEST_SCAN_PATH, make_large_ct

import stomach_ssm
from slicer_host import application
from stomach_ssm.io.images import read_ct


def measure_seconds(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def click_and_wait(button, is_running):
    button.click()
    while is_running():
        time.sleep(0.002)
        slicer.app.processEvents()


def click_fit(panel):
    click_and_wait(panel.ui.fitButton, lambda: panel.logic.fitting.current_step is not None)


def time_large_ct_segmentation(panel, path):
    from StomachSSMLib.mrml.nodes import add_ct_volume

    slicer.mrmlScene.Clear(0)
    fit, logic = stomach_ssm.fit(stomach_ssm.read_scan(path, label=11)), panel.logic
    logic.inputs.select_ct(add_ct_volume(*make_large_ct(fit, path), "CT"))
    logic.landmarks.ensure_points().apply_proposals(fit.landmarks)
    panel.refresh_sections()
    duration = measure_seconds(
        click_and_wait, panel.ui.fromLandmarksButton, lambda: logic.segmentation.is_running
    )
    assert logic.inputs.segment, logic.segmentation.error
    yield "segment, 512 x 512 x 300", duration


def time_fit_and_sliders(panel, path):
    from StomachSSMLib.mrml.nodes import add_ct_volume, set_segment_mask
    from StomachSSMLib.mrml.segments import create_segmentation_node
    from StomachSSMLib.mrml.settings import DisplaySettings

    slicer.mrmlScene.Clear(0)
    labels, affine = read_ct(path)
    node, segment_id = create_segmentation_node(
        slicer.mrmlScene, "case", add_ct_volume(labels, affine, "CT")
    )
    set_segment_mask(node, segment_id, labels == 11, affine)
    panel.refresh_sections()
    yield "library fit", measure_seconds(stomach_ssm.fit, stomach_ssm.read_scan(path, label=11))
    panel.ui.modesSpin.value = 29
    click_fit(panel)
    panel.ui.modesSpin.value = 30
    yield "second fit in the module", measure_seconds(click_fit, panel)
    for coloring in ("model_to_scan", "scan_to_model"):
        panel.logic.store.update_settings(DisplaySettings, coloring=coloring)
        for mode_index in range(3):
            panel.ui.toFitButton.click()
            for coefficient_sd in np.linspace(-3, 3, 12):
                slider = panel.exploration_section.sliders[mode_index]
                yield (
                    f"slider step, {coloring}",
                    measure_seconds(setattr, slider, "value", float(coefficient_sd)),
                )
    panel.ui.toFitButton.click()
    panel.ui.planCheck.checked = True
    for bougie_fr in (32, 40, 44):
        yield (
            "sleeve slider step",
            measure_seconds(
                setattr, panel.planning_section.sliders["bougie_fr"], "value", bougie_fr
            ),
        )
    yield "refresh with no change", measure_seconds(panel.refresh_sections)


def time_preview_steps(panel):
    for tract in (False, True):
        panel.ui.tractCheck.checked = tract
        for name in ("type_weight", "insufflation", "volume_ml"):
            slider = panel.design_section.sliders[name]
            for value in np.linspace(slider.minimum, slider.maximum, 9)[1:5]:
                yield (
                    "preview step, with the tract" if tract else "preview step",
                    measure_seconds(setattr, slider, "value", float(value)),
                )


def benchmark_modules(paths, shared_directory):
    widget, generator = (
        application.open_module(name)[1] for name in ("StomachSSM", "StomachSSMGenerator")
    )
    durations_ms = defaultdict(list)
    largest_scan_timings = (
        time_fit_and_sliders(widget.panel, shared_directory / LARGEST_SCAN_PATH)
        if shared_directory
        else ()
    )
    for name, duration in chain(
        time_preview_steps(generator.panel),
        *(time_fit_and_sliders(widget.panel, path) for path in paths),
        time_large_ct_segmentation(widget.panel, paths[0]),
        ((f"{name}, 1,338 slices", duration) for name, duration in largest_scan_timings),
    ):
        durations_ms[name].append(1000 * duration)
    widget.cleanup()
    generator.cleanup()
    print(f"{'Slicer modules, ms':44}{'median':>8}{'95%':>8}")
    for name, values in durations_ms.items():
        print(f"{name:44}{np.median(values):8.1f}{np.percentile(values, 95):8.1f}")
