import numpy as np
import pytest
from scene_helpers import poll_until

from StomachSSMLib.jobs.job_files import Task
from StomachSSMLib.jobs.job_runner import JobRunner

TASKS_SOURCE = """
import time

from stomach_ssm.core.errors import InputError
from StomachSSMLib.jobs.progress_file import ProgressFileWriter, write_step

def add_values(job_directory, arrays, offset):
    (job_directory / "sum").write_text(str(arrays["values"].sum() + offset))

def raise_input_error(job_directory, arrays):
    raise InputError("Set `label`.", code="no_label", path="a.nii", parameters=("label",))

def divide_by_zero(job_directory, arrays):
    1 / 0

def block_worker(job_directory, arrays):
    write_step(job_directory, "blocked")
    ProgressFileWriter(job_directory)("Blocked", 0, 3)
    time.sleep(120)
"""


@pytest.fixture(scope="module")
def tasks_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tasks")
    (directory / "example_tasks.py").write_text(TASKS_SOURCE)
    return directory


@pytest.fixture
def runner(tasks_directory):
    runner = JobRunner("example_tasks", tasks_directory)
    yield runner
    runner.cancel_all_jobs()


def submit_sum(runner, results, offset=0, **options):
    return runner.submit(
        Task("add_values", {"offset": offset}, {"values": np.arange(4)}),
        lambda job_directory: results.append(int((job_directory / "sum").read_text())),
        results.append,
        **options,
    )


def wait_for_jobs(runner):
    poll_until(runner.poll_jobs, lambda: not runner.has_pending_jobs)


def test_pending_jobs_call_back_once_in_order(runner):
    results = []
    jobs = [submit_sum(runner, results, offset, keep_files=offset == 2) for offset in range(3)]
    runner.discard_job(jobs[1])
    wait_for_jobs(runner)
    runner.poll_jobs()
    assert results == [6, 8]
    assert [job.directory.exists() for job in jobs] == [False, False, True]


def test_errors_reach_on_error_and_worker_continues(runner):
    results = []
    for function_name in ("raise_input_error", "divide_by_zero"):
        runner.submit(Task(function_name, {}), pytest.fail, results.append)
    submit_sum(runner, results)
    wait_for_jobs(runner)
    input_error, unexpected_error, total = results
    assert (input_error.code, input_error.parameters) == ("no_label", ("label",))
    assert input_error.format_message({"label": "Label"}) == "a.nii: Set Label."
    assert (unexpected_error.code, total) == ("unexpected_error", 6)
    assert "ZeroDivisionError" in unexpected_error.message


def test_cancel_kills_worker_and_fails_other_jobs(runner):
    results, changes = [], []
    job = runner.submit(Task("block_worker", {}), pytest.fail, pytest.fail)
    submit_sum(runner, results)
    runner.changed.connect(lambda: changes.append(None))
    poll_until(runner.poll_jobs, lambda: job.progress and job.current_step)
    assert (job.current_step, job.progress.total_count, bool(changes)) == ("blocked", 3, True)
    changes.clear()
    runner.poll_jobs()
    assert not changes
    runner.cancel_job(job)
    assert (job.worker.is_alive, job.worker.directory.exists()) == (False, False)
    submit_sum(runner, results)
    wait_for_jobs(runner)
    assert (results[0].code, results[1]) == ("worker_stopped", 6)


def test_worker_crash_is_reported(runner):
    errors = []
    runner.submit(Task("block_worker", {}), pytest.fail, errors.append).worker.process.kill()
    wait_for_jobs(runner)
    assert [error.code for error in errors] == ["worker_crashed"]


def test_idle_worker_stops_without_keep_worker_alive(tasks_directory):
    runner, results = JobRunner("example_tasks", tasks_directory, keep_worker_alive=False), []
    job = submit_sum(runner, results)
    wait_for_jobs(runner)
    assert (results, job.worker.is_alive) == ([6], False)
