"""A background job in a progress bar."""

from typing import Any

from slicer.i18n import tr as _

from StomachSSMLib.jobs.progress_file import ProgressUpdate


def update_progress_bar(bar: Any, progress: ProgressUpdate | None) -> None:
    """Show the stage, its count and the remaining time. None hides the bar."""
    bar.visible = progress is not None
    if progress is None:
        return
    bar.maximum, bar.value, text = (
        max(progress.total_count, 1),
        progress.completed_count,
        progress.title,
    )
    if progress.total_count > 1:
        text = _("{title}: {completed_count} of {total_count}").format(
            title=progress.title,
            completed_count=progress.completed_count,
            total_count=progress.total_count,
        )
    if progress.remaining_seconds is not None:
        text += _(", {0}:{1:02} left").format(*divmod(progress.remaining_seconds, 60))
    bar.format = text
