"""Step 1: the Stomach section, with the embedded Segment Editor."""

import slicer
from slicer.i18n import tr as _

from ..logic.input_controller import InputController
from ..mrml.parameter_node import CT_ROLE, STOMACH_ROLE, Node
from ..mrml.settings import SelectionSettings
from .base_section import BaseSection, populate_combo_box, set_label_text

_EDITOR_ROLE = "Editor"


class InputSection(BaseSection[InputController]):
    """Selects the CT, the stomach and its segment."""

    _is_editor_attached = False

    def connect_widgets(self) -> None:
        """Connect the selectors and the buttons, and observe the closing of the scene."""
        ui, controller = self.ui, self.controller
        for selector, select_node in (
            (ui.ctSelector, controller.select_ct),
            (ui.stomachSelector, controller.select_stomach),
        ):
            selector.setMRMLScene(slicer.mrmlScene)
            self.connect_signal(selector, "nodeActivated(vtkMRMLNode*)", select_node)
        self.connect_signal(ui.segmentComboBox, "activated(int)", self._select_segment)
        self.connect_signal(ui.showInputCheck, "toggled(bool)", controller.set_3d_visibility)
        self.connect_signal(ui.exampleButton, "clicked()", controller.load_example)
        self.connect_signal(ui.newSegmentButton, "clicked()", self._add_segment)
        self.connect_signal(ui.confirmSegmentButton, "clicked()", controller.confirm_segment)
        self.connect_signal(ui.editorSection, "contentsCollapsed(bool)")
        # An active effect must end while its nodes still exist.
        self._observer_tag = slicer.mrmlScene.AddObserver(
            slicer.vtkMRMLScene.StartCloseEvent, lambda *_event: self._detach_editor()
        )

    def close(self) -> None:
        """Detach the Segment Editor and remove the scene observer."""
        self._detach_editor()
        slicer.mrmlScene.RemoveObserver(self._observer_tag)

    def refresh_widgets(self) -> None:
        """Show the selection and its status, and attach or detach the Segment Editor."""
        ui, controller = self.ui, self.controller
        node, ct = self.store.get_node(STOMACH_ROLE), self.store.get_node(CT_ROLE)
        ui.ctSelector.setCurrentNode(ct)
        ui.stomachSelector.setCurrentNode(node)
        names, segment_id = controller.get_segment_names(), controller.segment_id
        selected_index = list(names).index(segment_id) if segment_id else -1
        populate_combo_box(ui.segmentComboBox, list(names.values()), selected_index)
        ui.segmentComboBox.enabled = bool(names)

        message, is_unconfirmed = controller.get_unmet_precondition(), controller.is_unconfirmed
        ui.showInputCheck.enabled = not message
        ui.showInputCheck.checked = controller.is_visible_in_3d
        is_editable = bool(node and node.IsA("vtkMRMLSegmentationNode") and ct)
        if is_unconfirmed:
            message = _("This segment was flagged. Look at it, correct it, and confirm it.")
        elif names and not message and not is_editable:
            message = _("Ready. To correct the segment, choose its CT too.")
        set_label_text(ui.stomachStatusLabel, message)
        ui.confirmSegmentButton.visible = is_unconfirmed or controller.is_unjudged
        ui.stomachSection.enabled = not controller.is_selection_locked
        ui.editorSection.enabled = is_editable

        if effect := controller.requested_editor_effect:
            controller.requested_editor_effect, ui.editorSection.collapsed = "", False
        # The editor modifies a segmentation's geometry and display, so it is attached only if open.
        if is_editable and self.panel.is_entered and not ui.editorSection.collapsed:
            self._attach_editor(node, ct)
            if effect:
                ui.segmentEditor.setActiveEffectByName(effect)
        else:
            self._detach_editor()

    def _attach_editor(self, node: Node, ct: Node) -> None:
        editor = self.ui.segmentEditor
        editor_node = self.store.get_or_create_node(
            _EDITOR_ROLE, "vtkMRMLSegmentEditorNode", "StomachSSM editor"
        )
        attached_nodes = editor_node.GetSegmentationNode(), editor_node.GetSourceVolumeNode()
        if self._is_editor_attached and attached_nodes == (node, ct):
            return
        self._is_editor_attached = True
        editor.updateEffectList()
        editor.setMRMLSegmentEditorNode(editor_node)
        editor.setMRMLScene(slicer.mrmlScene)
        editor.setSegmentationNode(node)
        editor.setSourceVolumeNode(ct)
        editor.setCurrentSegmentID(self.controller.segment_id)
        editor.installKeyboardShortcuts()

    def _detach_editor(self) -> None:
        if not self._is_editor_attached:
            return
        self._is_editor_attached = False
        editor = self.ui.segmentEditor
        editor.setActiveEffect(None)
        editor.uninstallKeyboardShortcuts()
        editor.removeViewObservations()
        editor.setSegmentationNode(None)
        editor.setMRMLScene(None)
        editor.setMRMLSegmentEditorNode(None)

    def _select_segment(self, index: int) -> None:
        segment_id = list(self.controller.get_segment_names())[index]
        self.store.update_settings(SelectionSettings, segment_id=segment_id)
        self._detach_editor()

    def _add_segment(self) -> None:
        self.controller.add_empty_segment()
        self.ui.editorSection.collapsed = False
