"""Our solvers and other libraries, timed from scan triangles to fitted vertices on one thread.

All use the same 30-mode model and start unrotated at the scan's center, with no pose search.
"""

import os
import time
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np

import stomach_ssm
from stomach_ssm import Pose, Scan, Solver, Surface
from stomach_ssm.core.parallel import open_local_executor
from stomach_ssm.geometry.point_cloud import OrientedPointCloud
from stomach_ssm.io.images import read_label_map
from stomach_ssm.measurement.distances import SurfaceDistances
from stomach_ssm.registration.energy import (
    REFINEMENT_SCHEDULE,
    SHAPE_ADAM_SETTINGS,
    AdamSettings,
    get_shape_schedule,
)
from stomach_ssm.registration.initialization import initialize_pose
from stomach_ssm.registration.optimizer_interface import ShapeTask
from stomach_ssm.registration.refinement import refine_surface
from stomach_ssm.registration.torch_optimizer import TorchOptimizer
from stomach_ssm.training.contacts import find_contact_point

MODEL = stomach_ssm.bundled_model().truncate(30)
MODE_SDS_MM = np.sqrt(MODEL.variances_mm2)
OESOPHAGUS_LABEL, STOMACH_LABEL = 10, 11
FAST_ADAM_SETTINGS = AdamSettings(
    correspondence_update_count=1, steps_per_update=3, learning_rate_factor=1.0
)
MEDIUM_ADAM_SETTINGS = AdamSettings(
    correspondence_update_count=1, steps_per_update=6, learning_rate_factor=0.8
)


def fit_gauss_newton(scan):
    parameters = stomach_ssm.fit_shape(scan, MODEL, near=Pose())
    return MODEL.instance(parameters.beta, parameters.pose)


def fit_and_refine(scan):
    return refine_surface(
        fit_gauss_newton(scan), MODEL.anatomy, scan.point_cloud, {}, REFINEMENT_SCHEDULE
    )


@cache
def get_torch_optimizer(adam_settings):
    solver = Solver("pytorch3d", os.environ["PYTORCH3D_PYTHON"], "cpu")
    return TorchOptimizer(solver, shape_adam_settings=adam_settings)


def fit_pytorch3d(scan, adam_settings):
    """Run the steps of `fit_shape` on an optimizer with these `adam_settings`."""
    cloud = (
        scan.point_cloud if scan.is_truncated else OrientedPointCloud.from_face_subset(scan.surface)
    )
    candidate = initialize_pose(MODEL, cloud, {}, near=Pose()).selected_candidate
    task = ShapeTask(cloud, {}, candidate.shape_parameters)
    optimizer = get_torch_optimizer(adam_settings)
    (parameters,) = optimizer.optimize_shapes(MODEL, [task], get_shape_schedule(cloud))
    return MODEL.instance(parameters.beta, parameters.pose)


def build_atlas_problem(scan, point_count):
    cloud = OrientedPointCloud.from_face_subset(scan.surface).downsample_on_grid(point_count)
    translation = cloud.center - MODEL.mean_point_cloud.center
    modes = (MODEL.basis[:point_count] / MODE_SDS_MM).reshape(3 * point_count, -1)
    return translation, cloud.points - translation, MODEL.mean[:point_count].astype(float), modes


def fit_biocpd(scan, point_count, **options):
    from biocpd import AtlasRegistration

    translation, target, mean, modes = build_atlas_problem(scan, point_count)
    model_arguments = {"U": modes, "eigenvalues": MODEL.variances_mm2}
    result = AtlasRegistration(X=target, Y=mean, **model_arguments, **options).register()[1]
    surface = MODEL.instance(result["b"].ravel() / MODE_SDS_MM)
    return surface.with_vertices(
        result["s"] * surface.vertices @ result["R"].T + result["t"] + translation
    )


def fit_rustcpd(scan, point_count, **options):
    from rustcpd import register_atlas

    translation, *problem = build_atlas_problem(scan, point_count)
    result = register_atlas(*problem, MODEL.variances_mm2, parallel=False, **options)
    surface = MODEL.instance(np.ravel(result.coefficients) / MODE_SDS_MM)
    return surface.with_vertices(result.apply_similarity(surface.vertices) + translation)


def fit_trimesh(scan, method, **options):
    import trimesh

    mean = MODEL.instance()
    scale_factor = scan.point_cloud.rms_radius_mm / MODEL.mean_point_cloud.rms_radius_mm
    source = trimesh.Trimesh(
        scale_factor * (mean.vertices - mean.center) + scan.point_cloud.center,
        mean.faces,
        process=False,
    )
    target = trimesh.Trimesh(scan.surface.vertices, scan.surface.faces, process=False)
    register = getattr(trimesh.registration, f"nricp_{method}")
    return mean.with_vertices(register(source, target, **options))


def make_sumner_steps(step_count, normal_weight):
    return [
        [distance_weight, 0.001, 1.0, 1000, normal_weight]
        for distance_weight in np.geomspace(1, 1e4, step_count)
    ]


def make_parameter_grid(solver, **choices):
    return [
        partial(solver, **dict(zip(choices, values, strict=True)))
        for values in product(*choices.values())
    ]


# Each is the fastest variant in `PARAMETER_GRIDS` within 3% of its lowest error on training cases.
SOLVERS = {
    "stomach-ssm": fit_gauss_newton,
    "stomach-ssm, PyTorch3D": partial(fit_pytorch3d, adam_settings=FAST_ADAM_SETTINGS),
    "biocpd": partial(fit_biocpd, point_count=1600, tolerance=3e-2),
    "rustcpd": partial(fit_rustcpd, point_count=800, tolerance=3e-2, single_precision=True),
    "stomach-ssm, refined": fit_and_refine,
    "trimesh": partial(
        fit_trimesh, method="sumner", use_faces=False, steps=make_sumner_steps(12, 0.5)
    ),
}
PARAMETER_GRIDS = {
    "stomach-ssm, PyTorch3D": make_parameter_grid(
        fit_pytorch3d, adam_settings=[FAST_ADAM_SETTINGS, MEDIUM_ADAM_SETTINGS, SHAPE_ADAM_SETTINGS]
    ),
    "biocpd": make_parameter_grid(
        fit_biocpd, point_count=[400, 800, 1600], tolerance=[1e-3, 3e-2], sigma2=[None, 100.0]
    ),
    "rustcpd": make_parameter_grid(
        fit_rustcpd,
        point_count=[400, 800, 1600],
        tolerance=[1e-3, 3e-2],
        sigma2=[None, 100.0],
        k=[None, 10],
        single_precision=[True],
    ),
    "trimesh": make_parameter_grid(
        fit_trimesh,
        method=["sumner"],
        use_faces=[False],
        steps=[
            None,
            make_sumner_steps(6, 0),
            make_sumner_steps(6, 0.5),
            make_sumner_steps(12, 0.5),
        ],
    )
    + make_parameter_grid(fit_trimesh, method=["amberg"], use_faces=[False], eps=[0.01, 1e-4]),
}


def read_peak_memory_mb():
    """Return the summed peak resident memory of this process and its children."""
    child_pids = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    statuses = (Path("/proc", pid, "status").read_text() for pid in ["self", *child_pids])
    return sum(int(status.split("VmHWM:")[1].split()[0]) for status in statuses) / 1000


def measure_solver(paths, solver):
    """Return the mean seconds, mean surface error in mm, median GEJ error in mm, and peak MB."""
    rows = []
    # The first case runs twice, since its first run is the warm-up.
    for path in [paths[0], *paths]:
        label_map = read_label_map(path)
        scan = label_map.extract_scan(label_map.select_stomach_segment(STOMACH_LABEL))
        oesophagus = label_map.select_stomach_segment(OESOPHAGUS_LABEL)
        true_gej = find_contact_point(scan.surface, *label_map.extract_mask(oesophagus))
        start_time = time.perf_counter()
        surface = solver(Scan(Surface(scan.surface.vertices, scan.surface.faces)))
        seconds = time.perf_counter() - start_time
        fitted_gej = surface.vertices[MODEL.anatomy.landmark_vertices["GEJ"]]
        gej_error_mm = np.nan if true_gej is None else np.linalg.norm(fitted_gej - true_gej)
        error_mm = SurfaceDistances.from_surface_and_scan(surface, scan).symmetric_mean_mm
        rows.append((seconds, error_mm, gej_error_mm))
    seconds, errors_mm, gej_errors_mm = np.transpose(rows[1:])
    return seconds.mean(), errors_mm.mean(), np.nanmedian(gej_errors_mm), read_peak_memory_mb()


def compare_solvers(paths, solvers):
    """Print a row per solver. Each runs in a new process, to isolate its peak memory."""
    print(f"{len(paths)} cases:      ms   ratio  error, mm  GEJ, mm  peak MB")
    baseline_seconds = None
    for name, solver in solvers.items():
        with open_local_executor(use_subprocess=True) as executor:
            try:
                ((seconds, error_mm, gej_error_mm, peak_mb),) = executor.map_tasks(
                    partial(measure_solver, paths), [solver], name
                )
            except (ImportError, KeyError) as missing_dependency:
                print(f"{name}: skipped, missing dependency: {missing_dependency}")
                continue
        baseline_seconds = baseline_seconds or seconds
        print(
            f"{1000 * seconds:18.0f}{seconds / baseline_seconds:8.1f}"
            f"{error_mm:11.2f}{gej_error_mm:9.1f}{peak_mb:9.0f}",
            name,
            flush=True,
        )


def tune_solvers(paths):
    """Print the time and error of each variant in `PARAMETER_GRIDS`."""
    for name, variants in PARAMETER_GRIDS.items():
        with open_local_executor(2) as executor:
            rows = executor.map_tasks(partial(measure_solver, paths), variants, name, 1)
        for variant, (seconds, error_mm, *_) in zip(variants, rows, strict=True):
            print(f"{name:24}{1000 * seconds:7.0f} ms{error_mm:6.2f} mm  {variant.keywords}")
