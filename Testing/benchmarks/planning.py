"""Plans on every good fit of a directory of stomachs (label 11), and on their distended copies.

python Testing/benchmarks/planning.py DIRECTORY [--every N]
"""

import argparse
import sys
import time
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np

sys.path.extend([str(Path(__file__).parents[1]), str(Path(__file__).parents[2] / "StomachSSM")])
import stomach_ssm
from network_training.augmentation import inflate_surface
from network_training.tube_phantom import TubePhantom
from stomach_ssm import BypassSettings, GastrectomySettings, Scan, Subject, Tumor
from stomach_ssm.core.parallel import open_local_executor
from stomach_ssm.measurement.remnant import RemnantMeasurements
from support.plans import (
    compute_exact_distance,
    compute_kept_area_ratio,
    is_valid_mesh,
    measure_tube_sections,
)


def measure_plan(planner, settings=None):
    """Return the plan, and the figures that every operation has. The time is that of a drag."""
    plan = planner.plan(settings)
    name, position = next(iter(plan.handles.items()))
    start_s = time.process_time()
    planner.plan(planner.move_handle(plan, name, position))
    drag_ms = 1000 * (time.process_time() - start_s)
    volume_ml = plan.remnant.volume_ml + plan.resected.volume_ml
    return plan, {
        "invalid meshes": sum(not is_valid_mesh(part) for part in (plan.remnant, plan.resected)),
        "invalid preview": not is_valid_mesh(plan.preview),
        "error of the parts' sum, %": 100 * abs(volume_ml / plan.wall.surface.volume_ml - 1),
        "remnant, ml": plan.remnant.volume_ml,
        "too narrow": any(finding.code == "stomach_too_narrow" for finding in plan.findings),
        "drag, ms": drag_ms,
    }


def measure_sleeve(subject):
    plan, figures = measure_plan(stomach_ssm.SleevePlanner(subject))
    diameters_mm, axis_ratios = measure_tube_sections(plan)
    names = "tube_ml", "antrum_ml", "resected_share", "staple_line_mm", "cartridge_count"
    return plan, {
        **figures,
        **{name: plan.measurements[name] for name in names},
        "axis ratio": axis_ratios.max(),
        "diameter error, %": 100 * np.abs(diameters_mm / plan.settings.tube_diameter_mm - 1).max(),
        "area error, %": 100 * abs(compute_kept_area_ratio(plan) - 1),
        "lesser curvature's shift, mm": plan.remnant.find_closest_points(plan.wall.lesser)[0].max(),
    }


def measure_subject(subject, index):
    """Return the sleeve, and the figures of a sleeve, a bypass and a gastrectomy by operation."""
    sleeve, sleeve_figures = measure_sleeve(subject)
    bypass_type = ("roux-en-y", "one-anastomosis")[index % 2]
    figures = {
        "sleeve": sleeve_figures,
        bypass_type: measure_plan(stomach_ssm.BypassPlanner(subject), BypassSettings(bypass_type))[
            1
        ],
    }
    point = subject.surface.vertices[index]
    planner = stomach_ssm.GastrectomyPlanner(subject, Tumor.from_point(point, 10))
    if planner.plan(settings := GastrectomySettings(margin_mm=40)).remnant:
        plan, figures["gastrectomy"] = measure_plan(planner, settings)
        line = plan.staple_lines["staple_line"]
        margin_mm = compute_exact_distance(subject.surface, point, line) - 10
        figures["gastrectomy"]["exact margin for 40, mm"] = margin_mm
    return sleeve, figures


def measure_case(index_and_path):
    index, path = index_and_path
    scanned = stomach_ssm.fit(stomach_ssm.read_scan(path, label=11))
    if scanned.verdict != "good":
        return {}
    surface = scanned.scan.surface
    volume_ml = max(1000 + index * 137 % 1000, 1.1 * surface.volume_ml)
    distended = stomach_ssm.fit(inflate_surface(surface, volume_ml))
    results = {}
    for filling, fit in (("scanned", scanned), ("distended", distended)):
        sleeve, figures = measure_subject(Subject.of(fit), index)
        refit = stomach_ssm.fit(Scan.from_surface(sleeve.remnant), refine=False)
        figures["sleeve"]["recognised"] = refit.scan.is_operated and refit.verdict == "check"
        results.update({f"{name}, {filling}": values for name, values in figures.items()})
    return results


def measure_phantoms():
    """Yield the errors on tubes with a stenosis in the upper part or at the bend."""
    for diameter_mm, (stenosis_mm, distance_mm), slice_mm in product(
        (18, 30), ((6, 40), (12, 90), (9, 135)), (1, 3, 5)
    ):
        phantom = TubePhantom(diameter_mm, 220, stenosis_mm, distance_mm)
        values = RemnantMeasurements.from_surface(
            phantom.make_scan((1, 1, slice_mm)).surface
        ).values
        errors = {
            "stenosis diameter error, mm": abs(values["narrowest_diameter_mm"] - stenosis_mm),
            "stenosis position error, mm": abs(values["narrowest_from_gej_mm"] - distance_mm),
            "angle error, degrees": abs(values["tube_incisura_angle_deg"] - phantom.bend_angle_deg),
        }
        yield {f"phantoms, slices of {slice_mm} mm": errors}


def print_table(results):
    columns = defaultdict(list)
    for result in results:
        for group, figures in result.items():
            for name, value in figures.items():
                columns[group, name].append(value)
    print(f"{'':62}{'cases':>6}{'mean':>8}{'SD':>8}{'least':>8}{'median':>8}{'most':>8}")
    for (group, name), values in sorted(columns.items(), key=lambda item: item[0][0]):
        array = np.array(values, float)
        statistics = array.mean(), array.std(), *np.percentile(array, [0, 50, 100])
        print(f"{group + ': ' + name:62}{len(values):6}", *(f"{x:7.2f}" for x in statistics))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take every Nth case")
    options = parser.parse_args()
    cases = list(enumerate(sorted(options.directory.glob("*.nii.gz"))))[:: options.every]
    with open_local_executor(2) as executor:
        results = executor.map_tasks(measure_case, cases, "Planning", 2)
    print_table([*results, *measure_phantoms()])


if __name__ == "__main__":
    main()
