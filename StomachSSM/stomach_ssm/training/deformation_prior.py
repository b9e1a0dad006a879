"""A shape model made of smooth random deformations of the template."""

import numpy as np

from ..geometry.random_fields import compute_random_field_basis
from ..model.shape_model import ShapeModel

_PRIOR_SD_BY_WIDTH_MM = {90.0: 20.0, 45.0: 9.0, 22.0: 3.0}
_PRIOR_FIELD_COUNT = 50


def build_deformation_prior(template: ShapeModel) -> ShapeModel:
    """Return a model that needs no training data: `template` with smooth random deformations."""
    fields = compute_random_field_basis(template.mean, _PRIOR_SD_BY_WIDTH_MM, _PRIOR_FIELD_COUNT)
    basis = np.einsum("vk,ij->vikj", fields, np.eye(3)).reshape(len(fields), 3, -1)
    return ShapeModel(template.mean, basis, template.anatomy)
