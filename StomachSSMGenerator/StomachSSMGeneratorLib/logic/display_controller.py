"""Decides which synthetic stomach the preview shows."""

from slicer.i18n import tr as _

from stomach_ssm.core.arrays import FloatArray
from stomach_ssm.synthesis.tract import build_tract
from StomachSSMLib.logic.base_controller import BaseController
from StomachSSMLib.mrml.parameter_node import ParameterStore

from ..mrml import preview
from ..mrml.settings import DesignSettings, PreviewSettings
from .dataset_controller import DatasetController
from .design_controller import DesignController


class DisplayController(BaseController):
    """Keeps the preview nodes consistent with the design or with the browsed shape."""

    def __init__(
        self, store: ParameterStore, design: DesignController, dataset: DatasetController
    ) -> None:
        super().__init__(store)
        self._design = design
        self._dataset = dataset
        self._is_suspended = False
        self._is_focus_pending = False
        self._cache_key: object = None

    def resume_preview(self) -> None:
        """Switch the preview on, and request that the 3D views center on it once."""
        self._is_suspended, self._is_focus_pending = False, True
        self.store.update_settings(PreviewSettings, preview=True)
        self.changed.emit()

    def suspend_preview(self) -> None:
        """Hide the preview, which must not overlap a patient's stomach in another module."""
        self._is_suspended = True
        self.changed.emit()

    def pop_focus_point(self) -> FloatArray | None:
        """Return and clear the requested view center (RAS, mm), once the preview exists."""
        if not (self._is_focus_pending and self.store.get_node(preview.SURFACE_ROLE)):
            return None
        self._is_focus_pending = False
        return self._design.generator.template.instance().center

    def update_scene(self) -> None:
        """Rebuild the preview nodes if anything that they depend on has changed."""
        settings, row = self.store.get_settings(PreviewSettings), self._dataset.browsed_row
        design_values = self.store.get_settings(DesignSettings).values
        cache_key = settings, row, self._is_suspended, design_values
        if cache_key == self._cache_key:
            return
        self._cache_key = cache_key
        self._dataset.browse_error = None
        if self._is_suspended or not settings.preview:
            preview.remove_preview_nodes(self.store)
        elif row:
            self._show_browsed_shape(row["index"])
        else:
            self._show_design(settings)

    def reset_state(self) -> None:
        """Make the next update rebuild the preview nodes."""
        self._cache_key = None

    def _show_design(self, settings: PreviewSettings) -> None:
        stomach, _error = self._design.generate_stomach()
        if not stomach:
            preview.remove_preview_nodes(self.store)
            return
        name = _("Synthetic stomach (not valid)") if stomach.fault else _("Synthetic stomach")
        preview.show_preview_surface(
            self.store, name, stomach.wall, stomach.anatomy, is_valid=not stomach.fault
        )
        preview.show_joints(self.store, stomach.joints if settings.joints else None)
        tract = build_tract(stomach, self._design.generator) if settings.tract else None
        preview.show_tract(self.store, tract)

    def _show_browsed_shape(self, shape_index: int) -> None:
        if not (surface := self._dataset.read_browsed_surface()):
            preview.remove_preview_nodes(self.store)
            return
        name = _("Synthetic stomach {index}").format(index=shape_index)
        anatomy = self._design.generator.template.anatomy
        preview.show_preview_surface(self.store, name, surface, anatomy, is_valid=True)
        preview.show_joints(self.store, None)
        preview.show_tract(self.store, None)
