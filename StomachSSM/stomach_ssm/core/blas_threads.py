"""Single-threaded BLAS: faster on small matrices, with results independent of the CPU count."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

import scipy.linalg  # noqa: F401  Loads SciPy's own BLAS, so that the controller finds it.
from threadpoolctl import ThreadpoolController

_lock = Lock()
_active_limit = ExitStack()
_reference_count = 0


@cache
def _get_controller() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread within the context.

    The limit is process-wide, so it is reference-counted and lasts until the last context exits.
    """
    global _reference_count
    with _lock:
        if _reference_count == 0:
            _active_limit.enter_context(_get_controller().limit(limits=1, user_api="blas"))
        _reference_count += 1
    try:
        yield
    finally:
        with _lock:
            _reference_count -= 1
            if _reference_count == 0:
                _active_limit.close()
