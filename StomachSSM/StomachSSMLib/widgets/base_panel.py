"""The base class of both modules' panels: when the scene and the sections are refreshed."""

from collections.abc import Mapping, Sequence
from typing import Any

import qt
import slicer

from stomach_ssm.core.errors import InputError

from ..logic.base_logic import BaseLogic
from .base_section import BaseSection, set_label_text

_REFRESH_DELAY_MS = 20
_JOB_POLL_INTERVAL_MS = 40


class BasePanel[LogicT: BaseLogic]:
    """Refreshes after each user action and after each change that `logic` reports.

    The single-shot `refresh_timer` coalesces changes. The repeating `job_timer` runs only while a
    job is pending. Both also work while another module is open, where the user can edit the scene.
    """

    def __init__(self, widget: Any, layout: Any, logic: LogicT) -> None:
        self.widget = widget
        self.ui = slicer.util.childWidgetVariables(self.widget)
        layout.addWidget(self.widget)
        self.logic = logic
        self.is_refreshing = self.is_entered = False
        self._sections = self.create_sections()

        self.refresh_timer = qt.QTimer()
        self.refresh_timer.setSingleShot(True)
        self.refresh_timer.interval = _REFRESH_DELAY_MS
        self.refresh_timer.connect("timeout()", self.refresh_sections)
        self.job_timer = qt.QTimer()
        self.job_timer.interval = _JOB_POLL_INTERVAL_MS
        self.job_timer.connect("timeout()", self._poll_jobs)
        logic.changed.connect(self._schedule_refresh)
        self._schedule_refresh()

    def create_sections(self) -> Sequence[BaseSection[Any]]:
        """Construct the sections, each with its own controller, in the order of refreshing."""
        raise NotImplementedError

    def get_parameter_controls(self) -> Mapping[str, Any]:
        """Return, by library parameter, the widget whose text labels the control for it."""
        return {}

    def update_slicer_views(self) -> None:
        """Adjust Slicer's slice views, 3D views and layout after a refresh."""

    def format_error(self, error: InputError | None) -> str:
        """Return the message with control labels in place of parameter names, or "" for None."""
        if error is None:
            return ""
        controls = self.get_parameter_controls()
        return error.format_message(
            {name: f'"{widget.text.rstrip(":")}"' for name, widget in controls.items()}
        )

    def enter(self) -> None:
        """Refresh when the user opens the module."""
        self.is_entered = True
        self.refresh_sections()

    def exit(self) -> None:
        """Refresh when the user switches to another module."""
        self.is_entered = False
        self.refresh_sections()

    def close(self) -> None:
        """Stop the timers, and close the sections and the logic."""
        self.logic.changed.disconnect(self._schedule_refresh)
        self.refresh_timer.stop()
        self.job_timer.stop()
        for section in self._sections:
            section.close()
        self.logic.close()

    def refresh_sections(self) -> None:
        """Update the scene, then the widgets. A change made by the update schedules another."""
        if self.is_refreshing:
            return
        self.is_refreshing = True
        self.refresh_timer.stop()
        try:
            if self.logic.update_scene():
                set_label_text(self.ui.sceneErrorLabel, "")
                for section in self._sections:
                    section.synchronize_widgets()
                self.update_slicer_views()
        except InputError as error:
            set_label_text(self.ui.sceneErrorLabel, self.format_error(error))
        finally:
            self.is_refreshing = False

    def _schedule_refresh(self) -> None:
        # Restarting an active timer would postpone the refresh for as long as a drag lasts.
        if not self.refresh_timer.active:
            self.refresh_timer.start()
        if not self.logic.has_pending_jobs:
            self.job_timer.stop()
        elif not self.job_timer.active:
            self.job_timer.start()

    def _poll_jobs(self) -> None:
        if self.is_refreshing:
            return
        self.logic.poll_jobs()
        if self.refresh_timer.active:
            self.refresh_sections()
