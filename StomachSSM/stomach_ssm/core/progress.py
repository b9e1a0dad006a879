"""Progress reporting for long-running jobs."""

from collections.abc import Callable
from typing import Any

type ProgressCallback = Callable[[str, int, int], None]
"""Takes a stage's title, completed count and total count. Each stage first reports zero."""


def ignore_progress(title: str, completed_count: int, total_count: int) -> None:
    """Discard a progress update. This is the default `ProgressCallback`."""


class ProgressBars:
    """A `ProgressCallback` that shows one terminal progress bar per stage."""

    _bar: Any

    def __call__(self, title: str, completed_count: int, total_count: int) -> None:
        """Open, advance or close the bar of the current stage."""
        if total_count == 0:
            return
        if completed_count == 0:
            from tqdm import tqdm  # Slow to import, and most commands show no bar.

            self._bar = tqdm(desc=title, total=total_count, mininterval=0.5)
        self._bar.update(completed_count - self._bar.n)
        if completed_count == total_count:
            self._bar.close()
