"""CPU time from moving a plan's handle to the updated nodes, in slicer-core. Drawing is not in it.

python Testing/benchmarks/plan_drag.py LABEL_MAP...
"""

import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import slicer

sys.path.extend(
    str(Path(__file__).parents[2] / name) for name in ("Testing", "Testing/module", "StomachSSM")
)
import stomach_ssm
from network_training.augmentation import inflate_surface
from slicer_host import core


def time_drags(logic, fit):
    from scene_helpers import store_fit

    from StomachSSMLib.mrml.plan_nodes import PlanSelection
    from StomachSSMLib.mrml.settings import DisplaySettings

    slicer.mrmlScene.Clear(0)
    logic.inputs.load_example()
    store_fit(logic, fit)
    logic.store.update_settings(DisplaySettings, sleeve=True)
    logic.planning.place_tumor()
    logic.store.get_node("Tumour").AddControlPointWorld(fit.landmarks["Pylorus"])
    for operation in ("sleeve", "bypass", "gastrectomy"):
        logic.store.update_settings(PlanSelection, operation=operation)
        start_s = time.process_time()
        logic.update_scene()
        yield f"first {operation}", time.process_time() - start_s
        node = logic.store.get_node("PlanHandles")
        for index, position in enumerate(logic.planning.result.handles.values()):
            node.InvokeEvent(node.PointStartInteractionEvent)
            for offset_mm in (2, 4, 6):
                start_s = time.process_time()
                node.SetNthControlPointPositionWorld(index, *(position - offset_mm))
                yield f"{operation} drag", time.process_time() - start_s
            node.InvokeEvent(node.PointEndInteractionEvent)


def main():
    core.start_core()
    from StomachSSMLib.logic.module_logic import StomachSSMLogic

    logic, times_ms = StomachSSMLogic(slicer.mrmlScene), defaultdict(list)
    for path in sys.argv[1:]:
        scan = stomach_ssm.read_scan(path, label=11)
        for size, sized in (("scanned", scan), ("2,500 ml", inflate_surface(scan.surface, 2500))):
            for name, seconds in time_drags(logic, stomach_ssm.fit(sized)):
                times_ms[f"{name}, {size}"].append(1000 * seconds)
    logic.close()
    for name, values in times_ms.items():
        print(f"{name:32} median {np.median(values):4.0f} ms, most {max(values):4.0f} ms")


if __name__ == "__main__":
    main()
