"""The base class of a panel's sections, and helpers for their widgets."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import qt
import slicer
from slicer.i18n import tr as _

from stomach_ssm.core.errors import InputError

from ..logic.base_controller import BaseController
from ..mrml.parameter_node import StoredSettings

_CHANGE_SIGNALS = {
    "checked": "toggled(bool)",
    "currentPath": "currentPathChanged(QString)",
    "text": "textChanged(QString)",
    "value": "valueChanged({})",
}


class SectionHost(Protocol):
    """The part of a panel that its sections may use. It excludes the other controllers."""

    ui: Any
    is_entered: bool
    is_refreshing: bool

    def refresh_sections(self) -> None:
        """Update the scene and all widgets now."""

    def format_error(self, error: InputError | None) -> str:
        """Return the text to display for `error`, or "" for None."""


class BaseSection[ControllerT: BaseController]:
    """Widgets that display one controller's state and pass user actions to it."""

    def __init__(self, panel: SectionHost, controller: ControllerT) -> None:
        self.panel, self.ui = panel, panel.ui
        self.controller, self.store = controller, controller.store
        self._binding_updates: list[Callable[[], None]] = []
        self.connect_widgets()

    def connect_widgets(self) -> None:
        """Create any dynamic widgets, and connect signals through `connect_signal`."""
        raise NotImplementedError

    def refresh_widgets(self) -> None:
        """Set the widgets from the controller's state."""
        raise NotImplementedError

    def close(self) -> None:
        """Release anything that would outlive the widgets."""

    def synchronize_widgets(self) -> None:
        """Update the bound widgets, then the others."""
        for update_widget in self._binding_updates:
            update_widget()
        self.refresh_widgets()

    def bind_property(
        self, widget: Any, property_name: str, settings_class: type[StoredSettings], field: str
    ) -> None:
        """Keep a Qt property of `widget` and a field of the stored settings equal."""

        def update_widget() -> None:
            value = getattr(self.store.get_settings(settings_class), field)
            # Setting the same text again would move the cursor while the user types.
            if getattr(widget, property_name) != value:
                setattr(widget, property_name, value)

        def update_setting(value: object) -> None:
            self.store.update_settings(settings_class, **{field: value})

        self._binding_updates.append(update_widget)
        is_integer = isinstance(getattr(settings_class(), field), int)
        signal = _CHANGE_SIGNALS[property_name].format("int" if is_integer else "double")
        self.connect_signal(widget, signal, update_setting)

    def bind_combo_box(
        self,
        combo_box: Any,
        labels: Mapping[str, str],
        settings_class: type[StoredSettings],
        field: str,
    ) -> None:
        """Bind `combo_box` to a field. `labels` has the item text for each of its values."""
        values = list(labels)

        def update_widget() -> None:
            value = getattr(self.store.get_settings(settings_class), field)
            populate_combo_box(combo_box, list(labels.values()), values.index(value))

        def update_setting(index: int) -> None:
            self.store.update_settings(settings_class, **{field: values[index]})

        self._binding_updates.append(update_widget)
        self.connect_signal(combo_box, "activated(int)", update_setting)

    def connect_signal(
        self, widget: Any, signal: str, action: Callable[..., object] | None = None
    ) -> None:
        """Call `action` with the signal's arguments, show its InputError, if any, and refresh.

        Signals caused by a refresh are ignored.
        """
        if action and signal == _CHANGE_SIGNALS["currentPath"]:
            # CTK does not emit currentPathChanged when the path is cleared.
            self.connect_signal(
                widget,
                "validInputChanged(bool)",
                lambda is_valid: None if is_valid else action(widget.currentPath),
            )

        def handle_signal(*arguments: Any) -> None:
            if self.panel.is_refreshing:
                return
            try:
                if action:
                    action(*arguments)
            except InputError as error:
                slicer.util.errorDisplay(self.panel.format_error(error))
            self.panel.refresh_sections()

        widget.connect(signal, handle_signal)


def set_label_text(label: Any, text: str) -> None:
    """Set the text of `label`, and hide it if `text` is empty."""
    label.text = text
    label.visible = bool(text)


def populate_table(table: Any, rows: list[list[str]], tooltips: Sequence[str] = ()) -> None:
    """Fill `table` with `rows`, header first, or hide it. `tooltips` has one per body row."""
    table.visible = bool(rows)
    header, *body = rows or [[]]
    table.rowCount, table.columnCount = len(body), len(header)
    table.setHorizontalHeaderLabels(header)
    for row_index, cells in enumerate(body):
        for column_index, text in enumerate(cells):
            table.setItem(row_index, column_index, item := qt.QTableWidgetItem(text))
            item.setToolTip(tooltips[row_index] if tooltips else "")
    table.verticalHeader().hide()
    table.resizeColumnsToContents()
    table.resizeRowsToContents()
    table.horizontalHeader().stretchLastSection = True


def populate_combo_box(combo_box: Any, texts: list[str], current_index: int) -> None:
    """Replace the items, if they differ from `texts`, and select one."""
    if [combo_box.itemText(index) for index in range(combo_box.count)] != texts:
        combo_box.clear()
        combo_box.addItems(texts)
    combo_box.currentIndex = current_index


def export_to_directory(
    path_edit: Any, filenames: Sequence[str], write_files: Callable[[Path, bool], None]
) -> None:
    """Call `write_files(directory, overwrite)`, after confirmation if any of `filenames` exists.

    Raises InputError if `path_edit` holds no absolute path.
    """
    if not (directory := Path(path_edit.currentPath)).is_absolute():
        raise InputError(_("Choose a directory under Export first."), code="no_output_directory")
    overwrite = any((directory / filename).exists() for filename in filenames)
    question = _("Replace the results that are already in {directory}?").format(directory=directory)
    if not overwrite or slicer.util.confirmOkCancelDisplay(question):
        write_files(directory, overwrite)
