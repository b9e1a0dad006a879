"""Helpers for tests that drive the controllers without Qt."""

import time

import slicer
from vtk.util.numpy_support import vtk_to_numpy

from slicer_host import core
from stomach_ssm.fitting.serialization import serialize_fit

_TIMEOUT_S = 120


def poll_until(poll, condition):
    """Call `poll` at least once, and until `condition()` is true."""
    deadline = time.monotonic() + _TIMEOUT_S
    poll()
    while not condition():
        assert time.monotonic() < deadline, f"Timed out after {_TIMEOUT_S} s."
        time.sleep(0.02)
        poll()


def wait_until(logic, condition):
    """Poll the jobs and update the scene, as the panel does, until `condition()` is true."""

    def poll():
        logic.poll_jobs()
        logic.update_scene()

    poll_until(poll, condition)


def run_fit(logic, propose=False):
    """Fit in the worker process and return the stored result."""
    logic.fitting.start_fit(propose)
    wait_until(logic, lambda: logic.fitting.current_step is None)
    assert logic.fitting.error is None
    return logic.fitting.result


def store_fit(logic, fit):
    """Store `fit` as the result for the current inputs, which is cheaper than `run_fit`."""
    logic.update_scene()
    logic.fitting.store_result(serialize_fit(fit), logic.fitting.compute_input_signature())
    logic.update_scene()
    return logic.fitting.result


def save_and_reload_scene(path):
    assert core.save_scene(path)
    slicer.mrmlScene.Clear(0)
    core.load_scene(path)


def get_model_points(node):
    return slicer.util.arrayFromModelPoints(node)


def get_point_array(node, name):
    return vtk_to_numpy(node.GetPolyData().GetPointData().GetArray(name))


def add_transform_node(matrix):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    node.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(matrix))
    return node


def erase_one_voxel(logic):
    node, segment_id = logic.store.get_node("Stomach"), logic.inputs.segment_id
    voxels = slicer.util.arrayFromSegmentInternalBinaryLabelmap(node, segment_id)
    voxels.flat[voxels.argmax()] = 0
    node.GetBinaryLabelmapInternalRepresentation(segment_id).Modified()
