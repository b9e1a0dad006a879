"""Factories of test data."""

import numpy as np

from stomach_ssm import bundled_model
from stomach_ssm.core.blas_threads import limit_blas_threads
from stomach_ssm.fitting import stages
from stomach_ssm.registration.optimizers import GaussNewtonOptimizer


@limit_blas_threads()
def compute_reference_landmarks(scan):
    """Return landmarks on a true mask. Unlike `fit`, this never repairs the mask first."""
    model = bundled_model()
    task = stages.make_shape_task(scan, stages.initialize_scan_pose(scan, model))
    (full_model_fit,) = stages.fit_full_model(model, [task], GaussNewtonOptimizer())
    return stages.propose_landmarks(model, scan, full_model_fit)


def make_ball_mask(radius_voxels):
    """Return a 3D mask of a ball, with a margin of two voxels."""
    offsets = np.indices([2 * radius_voxels + 5] * 3) - radius_voxels - 2
    return (offsets**2).sum(axis=0) <= radius_voxels**2
