"""The default number of worker processes. It imports no NumPy, since `--help` uses it."""

import os
import sys

_MAX_DEFAULT_JOB_COUNT = 8


def get_default_job_count() -> int:
    """Return the number of CPUs available to this process, up to `_MAX_DEFAULT_JOB_COUNT`."""
    # A cluster node has more CPUs than it allocates to one job.
    cpu_count = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cpu_count, _MAX_DEFAULT_JOB_COUNT)
