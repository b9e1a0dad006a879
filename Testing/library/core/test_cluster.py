import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from stomach_ssm import read_model
from stomach_ssm.model.example import make_example_surface
from stomach_ssm.training import coregistration, specificity, training_shapes
from support.commands import run_command
from support.files import read_csv_rows, write_vtp

distributed = pytest.importorskip("distributed", reason="the dask extra is not installed")


@pytest.fixture(scope="module")
def cluster():
    """A scheduler on the loopback interface, with two worker processes that are not restarted."""
    options = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as scheduler, distributed.Client(scheduler) as client:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=60)
            yield client
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


@pytest.fixture
def input_directory(model, tmp_path):
    (tmp_path / "in").mkdir()
    for seed in range(8):
        write_vtp(make_example_surface(model, seed), tmp_path / "in" / f"{seed}.vtp")
    return tmp_path / "in"


def test_batch_survives_killed_worker(cluster, input_directory, tmp_path):
    pids = cluster.run(os.getpid)

    def kill_busy_worker():
        while not (tmp_path / "out/0/fit.json").exists():
            time.sleep(0.005)
        busy_address = next(address for address, tasks in cluster.processing().items() if tasks)
        os.kill(pids[busy_address], signal.SIGKILL if os.name == "posix" else signal.SIGTERM)

    threading.Thread(target=kill_busy_worker, daemon=True).start()
    options = ["-o", tmp_path / "out", "--scheduler", cluster.scheduler.address]
    assert run_command("batch", input_directory, *options) == 0
    assert [row["verdict"] for row in read_csv_rows(tmp_path / "out/results.csv")] == ["good"] * 8
    assert len(cluster.nthreads()) == len(pids) - 1


def test_generate_and_build_match_local_results(cluster, input_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(training_shapes, "_AUGMENTED_SHAPE_COUNT", 30)
    monkeypatch.setattr(coregistration, "_AUGMENTED_SHAPE_COUNT", 30)
    monkeypatch.setattr(specificity, "SPECIFICITY_SAMPLE_COUNT", 20)
    options_by_backend = {
        "local": ["--jobs", 1],
        "cluster": ["--scheduler", cluster.scheduler.address],
    }
    for name, options in options_by_backend.items():
        assert run_command("generate", "-n", 20, "-o", tmp_path / name, *options) == 0
        inputs = [input_directory, "--synthetic", tmp_path / name]
        assert run_command("build", *inputs, "-o", tmp_path / f"{name}.npz", *options) == 0
    assert read_csv_rows(tmp_path / "local/shapes.csv") == read_csv_rows(
        tmp_path / "cluster/shapes.csv"
    )
    assert read_model(tmp_path / "local.npz").digest == read_model(tmp_path / "cluster.npz").digest
