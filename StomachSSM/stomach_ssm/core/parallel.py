"""Parallel execution of independent tasks, in local processes or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import batched, islice
from multiprocessing.connection import wait
from typing import Any, NoReturn

from .blas_threads import limit_blas_threads
from .errors import InputError, SetupError
from .progress import ProgressCallback, ignore_progress

# A task often contains a whole model, which is serialized once per chunk.
_DEFAULT_CHUNK_SIZE = 8
# Enough to keep each worker busy, and few enough to bound memory.
_PENDING_CHUNKS_PER_WORKER = 4


def _raise_worker_crash(item: object) -> NoReturn:
    raise InputError(
        "A worker process crashed, possibly for lack of memory. Run again with fewer `jobs`.",
        code="worker_crashed",
        parameters=("jobs",),
    )


class TaskExecutor:
    """An ordered map over worker processes that reports progress and survives worker crashes.

    `create_executor` is called on first use and after each crash. Without it, tasks run in this
    process. `crash_exceptions` are the exceptions that the executor raises for a crashed worker.
    """

    def __init__(
        self,
        create_executor: Callable[[], Executor] | None = None,
        get_worker_count: Callable[[], int] = lambda: 1,
        progress: ProgressCallback = ignore_progress,
        crash_exceptions: tuple[type[BaseException], ...] = (BrokenExecutor,),
    ) -> None:
        self.report_progress = progress
        self._create_executor = create_executor
        self._get_worker_count = get_worker_count
        self._crash_exceptions = crash_exceptions
        self._executor: Executor | None = None
        self._unfinished_futures: set[Future[Any]] = set()

    def map_tasks[Item, Result](
        self,
        task: Callable[[Item], Result],
        items: Sequence[Item],
        title: str,
        chunk_size: int = _DEFAULT_CHUNK_SIZE,
    ) -> list[Result]:
        """Return `task(item)` for all `items`. Raises InputError if an item crashes its worker."""
        return list(self.stream_results(task, items, title, chunk_size))

    def stream_results[Item, Result](
        self,
        task: Callable[[Item], Result],
        items: Sequence[Item],
        title: str,
        chunk_size: int = _DEFAULT_CHUNK_SIZE,
        on_worker_crash: Callable[[Item], Result] = _raise_worker_crash,
    ) -> Iterator[Result]:
        """Yield `task(item)` in the order of `items`, and report progress under `title`.

        `on_worker_crash` supplies the result of an item that crashes its worker even when it is
        retried in isolation. The default raises InputError.
        """
        self.report_progress(title, 0, len(items))
        if self._create_executor:
            results = self._run_in_workers(task, items, chunk_size, on_worker_crash)
        else:
            results = (_run_chunk(task, [item])[0] for item in items)
        for completed_count, result in enumerate(results, start=1):
            yield result
            self.report_progress(title, completed_count, len(items))

    def close(self) -> None:
        """Cancel the pending tasks and shut down the executor. A later task creates a new one."""
        for future in self._unfinished_futures.copy():
            future.cancel()
        if self._executor:
            self._executor.shutdown()
            self._executor = None

    def _run_in_workers[Item, Result](
        self,
        task: Callable[[Item], Result],
        items: Sequence[Item],
        chunk_size: int,
        on_worker_crash: Callable[[Item], Result],
    ) -> Iterator[Result]:
        chunks = batched(items, chunk_size)
        pending: deque[tuple[Sequence[Item], Future[list[Result]]]] = deque()
        while True:
            capacity = _PENDING_CHUNKS_PER_WORKER * self._get_worker_count()
            new_chunks = islice(chunks, max(capacity - len(pending), 0))
            pending.extend((chunk, self._submit_chunk(task, chunk)) for chunk in new_chunks)
            if not pending:
                return
            if not self._has_crashed(pending[0][1]):
                yield from pending.popleft()[1].result()
                continue
            # One crash breaks the whole pool. Retrying each item in isolation finds the cause.
            crash_flags = [self._has_crashed(future) for _, future in pending]
            self.close()
            for (chunk, future), has_crashed in zip(pending, crash_flags, strict=True):
                if has_crashed:
                    yield from (self._retry_item(task, item, on_worker_crash) for item in chunk)
                else:
                    yield from future.result()
            pending.clear()

    def _has_crashed(self, future: Future[Any]) -> bool:
        """Wait for `future`, and return whether it failed through a worker crash."""
        return isinstance(future.exception(), self._crash_exceptions)

    def _retry_item[Item, Result](
        self, task: Callable[[Item], Result], item: Item, on_worker_crash: Callable[[Item], Result]
    ) -> Result:
        try:
            return self._submit_chunk(task, [item]).result()[0]
        except self._crash_exceptions:
            self.close()
            return on_worker_crash(item)

    def _submit_chunk[Item, Result](
        self, task: Callable[[Item], Result], chunk: Sequence[Item]
    ) -> Future[list[Result]]:
        assert self._create_executor
        self._executor = self._executor or self._create_executor()
        try:
            future = self._executor.submit(_run_chunk, task, chunk)
        except BrokenExecutor as error:
            future = Future()
            future.set_exception(error)
        self._unfinished_futures.add(future)
        future.add_done_callback(self._unfinished_futures.discard)
        return future


@contextmanager
def open_local_executor(
    jobs: int = 1, progress: ProgressCallback = ignore_progress, use_subprocess: bool = False
) -> Iterator[TaskExecutor]:
    """Yield an executor with `jobs` local worker processes.

    A single job runs in this process, unless `use_subprocess` is set to isolate its crashes.
    """

    def create_pool() -> Executor:
        # Forking is unsafe once VTK or BLAS has started threads.
        return ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _initialize_worker)

    needs_pool = jobs > 1 or use_subprocess
    executor = TaskExecutor(create_pool if needs_pool else None, lambda: jobs, progress)
    try:
        with limit_blas_threads():
            yield executor
    finally:
        executor.close()


@contextmanager
def open_cluster_executor(
    address: str, progress: ProgressCallback = ignore_progress
) -> Iterator[TaskExecutor]:
    """Yield an executor for the Dask scheduler at `address`.

    Raises SetupError if Dask is not installed or the connection fails.
    """
    try:
        import asyncio

        from distributed import Client, KilledWorker, Security, connect
    except ImportError as error:
        raise SetupError(
            "Dask is not installed, and `scheduler` requires it. In a clone of stomach-ssm, run "
            'pip install ".[dask]".',
            code="dask_not_installed",
            parameters=("scheduler",),
        ) from error

    # A Client whose connection is refused logs tracebacks, and delays the exit by a minute.
    async def check_connection() -> None:
        connection = await connect(address, **Security().get_connection_args("client"))
        await connection.close()

    try:
        asyncio.run(check_connection())
        client = Client(address, set_as_default=False)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise SetupError(
            f"No Dask scheduler accepts a connection at {address}. Check the address and that the "
            "scheduler is running. For tls://, also check the certificate in Dask's "
            "DASK_DISTRIBUTED__COMM__TLS__ settings.",
            code="scheduler_unreachable",
        ) from error

    # Cached for one second: a query per task would be slow, but the cluster can grow.
    @lru_cache(maxsize=1)
    def get_thread_count(_timestamp_s: int) -> int:
        return max(sum(client.nthreads().values()), 1)

    executor = TaskExecutor(
        partial(client.get_executor, pure=False),
        lambda: get_thread_count(int(time.monotonic())),
        progress,
        (KilledWorker,),
    )
    with client, limit_blas_threads():
        try:
            yield executor
        finally:
            executor.close()


def _initialize_worker() -> None:
    """Use one thread, leave SIGINT to the parent process, and exit if the parent is killed."""

    def exit_with_parent() -> None:
        parent = multiprocessing.parent_process()
        wait([parent.sentinel] if parent else [])
        os._exit(1)

    os.environ.update(IGL_NUM_THREADS="1", VTK_SMP_MAX_THREADS="1")
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


def _run_chunk[Item, Result](task: Callable[[Item], Result], chunk: Sequence[Item]) -> list[Result]:
    with limit_blas_threads():
        return [task(item) for item in chunk]
