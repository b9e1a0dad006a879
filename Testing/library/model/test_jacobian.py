import numpy as np
import pytest

from stomach_ssm import Pose
from stomach_ssm.core.arrays import normalize_rows
from stomach_ssm.model.jacobian import compute_jacobian, compute_projected_jacobian
from stomach_ssm.registration.gauss_newton import ShapeParameters

pytestmark = pytest.mark.numpy1


def test_jacobian_matches_central_differences(model):
    truncated_model = model.truncate(4)
    parameters = ShapeParameters(np.array([1.0, -0.5, 0.3, 2.0]), Pose())

    def compute_vertices(step):
        stepped = parameters.apply_step(step)
        return truncated_model.instance(stepped.beta, stepped.pose).vertices

    step_size = 0.01
    differences = [compute_vertices(s) - compute_vertices(-s) for s in step_size * np.eye(10)]
    jacobian = compute_jacobian(compute_vertices(np.zeros(10)), truncated_model.basis)
    np.testing.assert_allclose(jacobian, np.dstack(differences) / (2 * step_size), atol=0.01)


def test_projected_jacobian_matches_full_jacobian(model):
    points, basis = model.mean[:50], model.basis[:50]
    directions = normalize_rows(np.random.default_rng(0).normal(size=(50, 3)))
    jacobian = compute_jacobian(points, basis)
    assert jacobian.dtype == np.float32
    expected = np.einsum("ni,nik->nk", directions, jacobian)
    projected = compute_projected_jacobian(points, basis, directions)
    np.testing.assert_allclose(projected, expected, atol=1e-4)
