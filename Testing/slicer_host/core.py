"""Slicer's real scene and module logics, set up as the application does, with no Qt."""

import sys
import tempfile
from functools import cache
from pathlib import Path
from types import ModuleType, SimpleNamespace

import slicer
import slicer.util
import vtk

MODULE_DIRECTORY = Path(__file__).parents[2] / "StomachSSM"
_LOGIC_CLASS_NAMES = {
    "Colors": "vtkSlicerColorLogic",
    "Cameras": "vtkSlicerCamerasModuleLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "Models": "vtkSlicerModelsLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Plots": "vtkSlicerPlotsLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "SubjectHierarchy": "vtkSlicerSubjectHierarchyModuleLogic",
    "Tables": "vtkSlicerTablesLogic",
    "Texts": "vtkSlicerTextsLogic",
    "Transforms": "vtkSlicerTransformLogic",
}


def register_module(name, **contents):
    """Make `name` importable as a module with the attributes in `contents`."""
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(contents)
    if name.startswith("slicer."):
        setattr(slicer, name.removeprefix("slicer."), module)


@cache
def start_core():
    """Create the scene and the module logics, once. Return the application logic."""
    sys.path += [str(MODULE_DIRECTORY), f"{MODULE_DIRECTORY}Generator"]
    register_module("slicer.i18n", tr=lambda text: text, translate=lambda context, text: text)
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    scene.SetCacheManager(slicer.vtkCacheManager())
    scene.SetDataIOManager(slicer.vtkDataIOManager())
    scene.GetDataIOManager().SetCacheManager(scene.GetCacheManager())
    application = slicer.vtkSlicerApplicationLogic()
    application.SetHomeDirectory(str(Path(slicer.__file__).parent))
    application.SetShareDirectory("share")
    application.SetMRMLScene(scene)
    application.SetSliceLogics(vtk.vtkCollection())
    application.SetViewLogics(vtk.vtkCollection())
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene, True)
    slicer.modules = SimpleNamespace()
    for name, class_name in _LOGIC_CLASS_NAMES.items():
        logic = getattr(slicer, class_name)()
        logic.SetMRMLApplicationLogic(application)
        logic.SetMRMLScene(scene)
        application.SetModuleLogic(name, logic)
        setattr(slicer.modules, name.lower(), SimpleNamespace(logic=lambda logic=logic: logic))
    slicer.vtkMRMLLayoutLogic().SetMRMLScene(scene)
    slicer.util.saveScene, slicer.util.loadScene = save_scene, load_scene
    return application


def save_scene(path):
    """Write the scene to an .mrb file. Return whether that succeeded."""
    return slicer.mrmlScene.WriteToMRB(str(path))


def load_scene(path):
    """Import an .mrb file into the scene."""
    with tempfile.TemporaryDirectory() as directory:
        slicer.mrmlScene.GetCacheManager().SetRemoteCacheDirectory(directory)
        assert slicer.mrmlScene.ReadFromMRB(str(path), False)


def simulate_view_click(position):
    """Place a point at `position` (RAS, mm), as Slicer's markups widget does for a click."""
    scene = slicer.mrmlScene
    interaction = scene.GetNodeByID("vtkMRMLInteractionNodeSingleton")
    assert interaction.GetCurrentInteractionMode() == interaction.Place
    node = scene.GetNodeByID(
        scene.GetNodeByID("vtkMRMLSelectionNodeSingleton").GetActivePlaceNodeID()
    )
    event = slicer.vtkMRMLInteractionEventData()
    event.SetWorldPosition(list(position), True)
    index, orientation = node.GetControlPointPlacementStartIndex(), [1, 0, 0, 0, 1, 0, 0, 0, 1]
    node.GetDisplayNode().UpdateActiveControlPointWorld(
        index, event, orientation, "", "", node.PositionDefined
    )
    if not interaction.GetPlaceModePersistence():
        interaction.SetCurrentInteractionMode(interaction.ViewTransform)
