"""Off-screen 3D and slice views, drawn by Slicer's own displayable managers."""

import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

from slicer_host.core import start_core

WINDOW_SIZE = 600, 500
_COMMON_MANAGERS = ["vtkMRMLMarkupsDisplayableManager", "vtkMRMLColorLegendDisplayableManager"]


class OffscreenView:
    """A render window with the displayable managers of one view node."""

    def __init__(self, factory, managers, node):
        self.node, self.renderer, self.window = node, vtk.vtkRenderer(), vtk.vtkRenderWindow()
        self.window.SetOffScreenRendering(True)
        self.window.SetSize(*WINDOW_SIZE)
        self.window.AddRenderer(self.renderer)
        self.interactor = vtk.vtkRenderWindowInteractor()
        self.interactor.SetRenderWindow(self.window)
        factory.SetMRMLApplicationLogic(start_core())
        for name in managers + _COMMON_MANAGERS:
            if not factory.IsDisplayableManagerRegistered(name):
                factory.RegisterDisplayableManager(name)
        self.group = slicer.vtkMRMLDisplayableManagerGroup()
        self.group.Initialize(factory, self.renderer)
        self.group.SetMRMLDisplayableNode(node)

    def capture_pixels(self):
        """Render, and return RGB pixels of shape (height, width, 3), top row first."""
        self.renderer.ResetCameraClippingRange()
        self.window.Render()
        image_filter = vtk.vtkWindowToImageFilter()
        image_filter.SetInput(self.window)
        image_filter.ReadFrontBufferOff()
        image_filter.Update()
        return (
            vtk_to_numpy(image_filter.GetOutput().GetPointData().GetScalars())
            .reshape(*WINDOW_SIZE[::-1], 3)[::-1]
            .copy()
        )

    def close(self):
        self.group.SetMRMLDisplayableNode(None)
        self.window.Finalize()


def create_3d_view(center):
    """Return an anterosuperior view of `center` (RAS, mm)."""
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLViewNode")
    managers = ["vtkMRMLModelDisplayableManager", "vtkMRMLSegmentationsDisplayableManager3D"]
    view = OffscreenView(
        slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance(), managers, node
    )
    view.renderer.SetBackground(0.5, 0.5, 0.5)
    camera = view.renderer.GetActiveCamera()
    camera.SetFocalPoint(*center)
    camera.SetPosition(center[0], center[1] + 300, center[2] + 250)
    camera.SetViewUp(0, 0, 1)
    return view


def create_slice_view(center):
    """Return an axial view through `center` (RAS, mm), with no background image."""
    logic = slicer.vtkMRMLSliceLogic()
    logic.SetMRMLApplicationLogic(start_core())
    logic.SetMRMLScene(slicer.mrmlScene)
    node = slicer.mrmlScene.GetSingletonNode("Red", "vtkMRMLSliceNode") or logic.AddSliceNode("Red")
    node.SetOrientationToAxial()
    node.SetDimensions(*WINDOW_SIZE, 1)
    node.SetFieldOfView(240, 200, 1)
    node.JumpSliceByCentering(*center)
    factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
    return OffscreenView(factory, ["vtkMRMLModelSliceDisplayableManager"], node)
