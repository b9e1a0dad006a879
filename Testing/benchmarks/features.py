"""The time and memory of each feature, in the library and as a separate process."""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections import defaultdict
from pathlib import Path

import igl
import numpy as np
from scipy import ndimage

import stomach_ssm
from stomach_ssm import SleevePlanner, SleeveSettings, Subject, Surface
from stomach_ssm.core.blas_threads import limit_blas_threads
from stomach_ssm.reporting.html import render_fit_report
from stomach_ssm.reporting.results import serialize_result_files
from stomach_ssm.segmentation.learning import resample_label_map
from stomach_ssm.segmentation.phantoms import generate_phantom
from support.files import write_markups, write_nifti, write_vtp

COMMAND = [sys.executable, "-m", "stomach_ssm"]
SLICER_CLI = [sys.executable, Path(__file__).parents[2] / "StomachSSM" / "StomachSSMBatch.py"]
LARGEST_SCAN_PATH = "data/whole/flare24_tuning_0050.nii.gz"
LOAD_AND_MESH_SCRIPT = (
    "import runpy, sys; score = runpy.run_path(sys.argv[1]);"
    "labels, affine = score['read_labels'](sys.argv[2]);"
    "score['reference_surface'](labels == 7, affine)"
)
WEIGHTED_PCA_SCRIPT = """
import numpy, stomach_ssm
from stomach_ssm.training.pca import compute_pca_model
model, rng = stomach_ssm.bundled_model(), numpy.random.default_rng(0)
betas = rng.standard_normal((6200, 120), "f")
shapes = (betas @ model.basis_matrix.T).reshape(6200, -1, 3) + model.mean
compute_pca_model(shapes, model.anatomy, 120, numpy.repeat([30.0, 1.0], [200, 6000]))
"""


def make_large_ct(result, path):
    """Return a phantom of this case as a 512 x 512 x 300 CT, and its affine."""
    labels, affine = resample_label_map(path, result.scan.surface)
    coarse = generate_phantom(labels, np.random.default_rng(0)).astype(np.int16)
    zoom = np.array([3, 3, 2])
    fine = ndimage.zoom(coarse, zoom, order=0, grid_mode=True, mode="nearest")[:512, :512, :300]
    padding = [(0, width) for width in np.subtract((512, 512, 300), fine.shape)]
    return np.pad(fine, padding), affine / [*zoom, 1]


@limit_blas_threads()
def benchmark_library(paths):
    times = defaultdict(list)

    def time_call(name, function, *arguments, **options):
        start = time.perf_counter()
        result = function(*arguments, **options)
        times[name].append(1000 * (time.perf_counter() - start))
        return result

    for path in paths:
        result = time_call(
            "fit", stomach_ssm.fit, time_call("read_scan", stomach_ssm.read_scan, path, label=11)
        )
        time_call("measurements", getattr, result, "measurements")
        time_call("report", render_fit_report, result)
        time_call("all result files", serialize_result_files, result)
        if result.surface_measurements:
            planner = time_call("first sleeve", SleevePlanner, Subject.of(result))
            time_call("sleeve update", planner.plan, SleeveSettings())
        time_call("compare_fits", stomach_ssm.compare_fits, Subject.of(result), Subject.of(result))
    ct = make_large_ct(result, path)
    time_call("segment, 512 x 512 x 300", stomach_ssm.segment, *ct, result.landmarks)
    tracemalloc.start()
    stomach_ssm.segment(*ct, result.landmarks)
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    print(f"{'Library, ms':40}{'median':>8}")
    for name, values in times.items():
        print(f"{name:40}{np.median(values):8.0f}")
    print(f"segment allocates {peak_mb:.0f} MB beyond its CT")


def measure_process(name, *arguments, repeat_count=1):
    """Print the minimum time of `repeat_count` runs, and the peak memory of the largest process."""
    runs = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        redirections = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        # Use a small parent process, since a child inherits its parent's peak memory.
        with tempfile.NamedTemporaryFile("r") as peak_file:
            status = subprocess.run(
                ["/usr/bin/time", "-qf", "%M", "-o", peak_file.name, *map(str, arguments)],
                **redirections,
            ).returncode
            runs.append((time.perf_counter() - start, int(peak_file.read()) / 1000))
    seconds, peak_mb = min(runs)
    status_text = f"status {status}" if status else ""
    print(f"{name:40}{seconds:8.2f} s{peak_mb:7.0f} MB", status_text, flush=True)


def measure_command(name, *arguments, repeat_count=1):
    measure_process(name, *COMMAND, *arguments, "--overwrite", repeat_count=repeat_count)


def link_cases(paths, count, directory):
    directory.mkdir()
    for index in range(count):
        (directory / f"{index}.nii.gz").symlink_to(paths[index % len(paths)].absolute())
    return directory


def benchmark_commands(paths, shared_directory, temporary_directory):
    fit_directory, result = (
        temporary_directory / "fit",
        stomach_ssm.fit(stomach_ssm.read_scan(paths[0], label=11)),
    )
    measure_process("--help", *COMMAND, "--help", repeat_count=3)
    measure_command(
        "fit, cropped", "fit", paths[0], "--label", 11, "-o", fit_directory, repeat_count=3
    )
    measure_command("sleeve", "sleeve", fit_directory, "-o", temporary_directory / "sleeve")
    measure_command(
        "compare", "compare", fit_directory, fit_directory, "-o", temporary_directory / "compare"
    )
    measure_command("export", "export", "-o", temporary_directory / "model.h5")
    write_nifti(temporary_directory / "ct.nii", *make_large_ct(result, paths[0]))
    write_markups(
        result.landmarks, result.landmarks, landmarks_path := temporary_directory / "a.mrk.json"
    )
    measure_command(
        "segment, 512 x 512 x 300",
        "segment",
        temporary_directory / "ct.nii",
        "--landmarks",
        landmarks_path,
        "-o",
        temporary_directory / "a.nii.gz",
    )
    write_vtp(
        Surface(*igl.upsample(result.refined.vertices, result.refined.faces, 4)),
        temporary_directory / "a.vtp",
    )
    measure_command(
        "fit, 1.75 million faces", "fit", temporary_directory / "a.vtp", "-o", fit_directory
    )
    cases = link_cases(paths, 8, temporary_directory / "eight")
    measure_command(
        "batch, 8 cases", "batch", cases, "--label", 11, "-o", temporary_directory / "batch"
    )
    flags = ["--casesFolder", cases, "--label", 11, "--outputFolder", temporary_directory / "cli"]
    measure_process("Slicer CLI, 8 cases", *SLICER_CLI, *flags)
    if shared_directory:
        whole_scan_path = shared_directory / "data/whole/btcv_0001.nii.gz"
        measure_process(
            "only loading and meshing btcv_0001",
            sys.executable,
            "-c",
            LOAD_AND_MESH_SCRIPT,
            shared_directory / "tools/score.py",
            whole_scan_path,
            repeat_count=3,
        )
        measure_command(
            "fit, btcv_0001",
            "fit",
            whole_scan_path,
            "--label",
            7,
            "-o",
            fit_directory,
            repeat_count=3,
        )
        measure_command(
            "fit, 512 x 512 x 1338",
            "fit",
            shared_directory / LARGEST_SCAN_PATH,
            "--label",
            11,
            "-o",
            fit_directory,
        )
        cases = link_cases(
            [shared_directory / LARGEST_SCAN_PATH], 1, temporary_directory / "longest"
        )
        flags = ["--casesFolder", cases, "--label", 11, "--outputFolder", cases / "out"]
        measure_process("Slicer CLI, 512 x 512 x 1338", *SLICER_CLI, *flags)


def benchmark_long_jobs(paths, shared_directory, temporary_directory):
    for count, jobs in ((70, 1), (70, 2), (700, 2)):
        cases = link_cases(paths, count, temporary_directory / f"{count}-{jobs}")
        measure_command(
            f"batch, {count} cases, {jobs} jobs",
            "batch",
            cases,
            "--label",
            11,
            "--jobs",
            jobs,
            "-o",
            cases / "out",
        )
    measure_command(
        "generate, 6,000", "generate", "-o", temporary_directory / "shapes", "--jobs", 2
    )
    measure_process("weighted PCA, 6,200", sys.executable, "-c", WEIGHTED_PCA_SCRIPT)
    if shared_directory:
        labels = ["--label", 11, "--oesophagus-label", 10, "--duodenum-label", 12]
        measure_command(
            "build on those and the training scans",
            "build",
            shared_directory / "data/train",
            *labels,
            "--synthetic",
            temporary_directory / "shapes",
            "-o",
            temporary_directory / "model.npz",
        )
