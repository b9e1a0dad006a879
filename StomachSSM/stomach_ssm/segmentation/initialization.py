"""The starting point of the active shape model, from the network's prediction."""

import numpy as np
from scipy import ndimage

from ..core.landmarks import Landmarks
from ..fitting.pipeline import fit_shape
from ..geometry.pose import Pose
from ..geometry.surface import Surface
from ..geometry.voxels import extract_isosurface
from ..model.shape_model import ShapeModel
from ..registration.gauss_newton import ShapeParameters
from ..scan.scan import Scan
from .volume import Volume

# Below 0.5, so that a collapsed body does not split the stomach in two.
_MASK_PROBABILITY = 0.3
# Few modes, so that the start does not follow the network's errors.
_MODE_COUNT = 12
_MIN_COMPONENT_FRACTION = 0.1


def estimate_from_prediction(
    model: ShapeModel, stomach_probabilities: Volume, landmarks: Landmarks
) -> list[ShapeParameters]:
    """Return supine stomachs that match the network and any `landmarks`.

    A second large component may be the rest of the stomach or a loop of bowel, so it gives two.
    """
    components = ndimage.label(stomach_probabilities.values > _MASK_PROBABILITY)[0]
    sizes = np.bincount(components.ravel())[1:]
    limits = {sizes[sizes > _MIN_COMPONENT_FRACTION * sizes.max()].min(), sizes.max()}
    masks = (np.isin(components, 1 + np.flatnonzero(sizes >= limit)) for limit in sorted(limits))
    surfaces = (extract_isosurface(mask, stomach_probabilities.affine) for mask in masks)
    return [_fit_supine_shape(model, Scan(surface, landmarks), _MODE_COUNT) for surface in surfaces]


def map_template_onto(model: ShapeModel, surface: Surface) -> Surface:
    """Return a surface with the model's vertices and faces that follows `surface`."""
    parameters = _fit_supine_shape(model, Scan(surface), model.component_count)
    fitted = model.instance(parameters.beta, parameters.pose)
    displacements = surface.find_closest_points(fitted.vertices)[2] - fitted.vertices
    smoothed = model.anatomy.topology.smooth_vertex_values(displacements, 0.5)
    return fitted.with_vertices(fitted.vertices + smoothed)


def _fit_supine_shape(model: ShapeModel, scan: Scan, mode_count: int) -> ShapeParameters:
    mode_count = min(mode_count, model.component_count)
    parameters = fit_shape(scan, model, components=mode_count, near=Pose())
    beta = np.pad(parameters.beta, (0, model.component_count - mode_count))
    return ShapeParameters(beta, parameters.pose)
