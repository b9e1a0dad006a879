"""Step 1: the selection of the CT and the stomach."""

from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from stomach_ssm.core.errors import InputError
from stomach_ssm.scan.confirmation import CONFIRMATION_TAG, STATUS_CONFIRMED
from stomach_ssm.segmentation.preprocessing import prepare_ct

from ..mrml.parameter_node import (
    CT_ROLE,
    LANDMARKS_ROLE,
    STOMACH_ROLE,
    Node,
    ParameterStore,
    get_node_role,
    get_nodes_by_class,
)
from ..mrml.segments import (
    create_segmentation_node,
    get_segments,
    is_stomach_segment,
    is_unconfirmed_segment,
)
from ..mrml.settings import SelectionSettings
from ..mrml.shape_display import DISPLAY_ROLES
from ..mrml.stomach_input import StomachInput, get_content_mtime
from ..mrml.transforms import get_index_to_world_matrix
from ..signals import Signal
from .annotation_mode import AnnotationMode
from .base_controller import BaseController
from .example import EXAMPLE_ATTRIBUTE, load_example_nodes


class InputController(BaseController):
    """Selects the input nodes and reads the stomach from them.

    `requested_editor_effect` names a Segment Editor effect for the section to activate and clear.
    """

    def __init__(self, store: ParameterStore, mode: AnnotationMode) -> None:
        super().__init__(store)
        self.example_requested: Signal[[]] = Signal()
        self.example_loaded: Signal[[]] = Signal()
        self.requested_editor_effect = ""
        self._mode = mode
        self._known_segments: list[tuple[Node, str]] = []
        self._known_cts: list[Node] = []
        self._input_cache: tuple[object, StomachInput | InputError] | None = None

    @property
    def is_selection_locked(self) -> bool:
        """Whether an annotation session determines the inputs."""
        return self._mode.is_active

    @property
    def segment_id(self) -> str:
        """The ID of the selected segment, or "" if the selected node has no such segment."""
        segment_id = self.store.get_settings(SelectionSettings).segment_id
        return segment_id if segment_id in self.get_segment_names() else ""

    @property
    def segment(self) -> Node:
        """The selected vtkSegment, or None."""
        return get_segments(self.store.get_node(STOMACH_ROLE)).get(self.segment_id)

    @property
    def is_unconfirmed(self) -> bool:
        """Whether the selected segment is flagged for review."""
        segment = self.segment
        return bool(segment) and is_unconfirmed_segment(segment, self.store.get_node(STOMACH_ROLE))

    @property
    def is_unjudged(self) -> bool:
        """Whether there is a CT, and neither this module nor the user has judged the segment."""
        segment = self.segment
        return bool(segment and self.store.get_node(CT_ROLE)) and not segment.HasTag(
            CONFIRMATION_TAG
        )

    @property
    def is_visible_in_3d(self) -> bool:
        """Whether the 3D views show the selected node."""
        node = self.store.get_node(STOMACH_ROLE)
        if not (node and node.GetDisplayNode() and node.GetDisplayNode().GetVisibility3D()):
            return False
        return node.IsA("vtkMRMLModelNode") or node.GetSegmentation().ContainsRepresentation(
            "Closed surface"
        )

    def get_segment_names(self) -> dict[str, str]:
        """Return the segment names of the selected node, by segment ID."""
        segments = get_segments(self.store.get_node(STOMACH_ROLE))
        return {segment_id: segment.GetName() for segment_id, segment in segments.items()}

    def get_unmet_precondition(self) -> str:
        """Return why the stomach cannot be read, or ""."""
        try:
            self.read_input()
        except InputError as error:
            return str(error)
        return ""

    def read_input(self) -> StomachInput:
        """Return the selected stomach. Raises InputError if there is none or it is empty."""
        node, segment_id = self.store.get_node(STOMACH_ROLE), self.segment_id
        if not node:
            message = _("Choose a segmentation or a model, make one, or load the example.")
            raise InputError(message, code="no_stomach_selected")
        if get_node_role(node) in DISPLAY_ROLES:
            message = _("That model is a result. Choose the patient's own stomach.")
            raise InputError(message, code="result_selected_as_input")
        if node.IsA("vtkMRMLSegmentationNode") and not segment_id:
            message = _("Choose the segment that is the stomach.")
            raise InputError(message, code="no_segment_selected")
        ct = self.store.get_node(CT_ROLE)
        cache_key = node, segment_id, ct, get_content_mtime(node, segment_id)
        if not self._input_cache or self._input_cache[0] != cache_key:
            try:
                self._input_cache = cache_key, StomachInput.from_node(node, segment_id, ct)
            except InputError as error:
                self._input_cache = cache_key, error
        result = self._input_cache[1]
        if isinstance(result, InputError):
            # Each raise would otherwise extend the cached error's traceback.
            raise result.with_traceback(None)
        return result

    def read_ct_for_check(self) -> dict[str, np.ndarray]:
        """Return `ct_voxels` and `ct_affine` if the segment `is_unjudged`, otherwise nothing."""
        if not self.is_unjudged:
            return {}
        ct = self.store.get_node(CT_ROLE)
        if not ct.GetImageData() or (affine := get_index_to_world_matrix(ct)) is None:
            return {}
        try:
            image = prepare_ct(slicer.util.arrayFromVolume(ct).T, affine)[0]
        except InputError:
            # A segment may have been drawn on an MR image, which the networks cannot judge.
            return {}
        return {"ct_voxels": image.values, "ct_affine": image.affine}

    def select_stomach(self, node: Node, segment_id: str = "") -> None:
        """Select a segmentation, a model or None. `segment_id` defaults to the only candidate."""
        store, segments = self.store, get_segments(node)
        candidate_ids = [key for key in segments if is_stomach_segment(segments[key])]
        candidate_ids = candidate_ids or list(segments)
        if not segment_id and len(candidate_ids) == 1:
            segment_id = candidate_ids[0]
        store.set_node(STOMACH_ROLE, node)
        store.update_settings(SelectionSettings, segment_id=segment_id)
        if not node:
            return
        is_replacement = store.get_settings(SelectionSettings).stomach_id not in ("", node.GetID())
        if is_replacement:
            # The landmarks and the CT may belong to another patient.
            store.set_node(LANDMARKS_ROLE, None)
            store.set_node(CT_ROLE, None)
        store.update_settings(SelectionSettings, stomach_id=node.GetID())
        cts = _list_ct_nodes(store.scene)
        only_ct = cts[0] if segments and len(cts) == 1 and not is_replacement else None
        role = slicer.vtkMRMLSegmentationNode.GetReferenceImageGeometryReferenceRole()
        store.set_node(CT_ROLE, node.GetNodeReference(role) or store.get_node(CT_ROLE) or only_ct)

    def select_derived_stomach(self, node: Node, segment_id: str) -> None:
        """Select a stomach that was segmented from the selected CT, and keep CT and landmarks."""
        self.store.update_settings(SelectionSettings, stomach_id="")
        self.select_stomach(node, segment_id)

    def select_ct(self, ct: Node) -> None:
        """Select a volume node or None. Replacing one CT by another deselects the landmarks."""
        if ct and self.store.get_node(CT_ROLE) not in (None, ct):
            # They were placed on the previous CT, which may be another patient's.
            self.store.set_node(LANDMARKS_ROLE, None)
        self.store.set_node(CT_ROLE, ct)

    def load_example(self) -> None:
        """Add the synthetic example to the scene and select it."""
        self.example_requested.emit()
        self.select_stomach(*load_example_nodes(self.store))
        self.example_loaded.emit()

    def add_empty_segment(self) -> None:
        """Select an empty segment in a new segmentation. Raises InputError without a CT."""
        if not (ct := self.store.get_node(CT_ROLE)):
            raise InputError(_("Choose the CT to draw on first."), code="no_ct_selected")
        self.select_stomach(
            *create_segmentation_node(self.store.scene, _("Stomach segmentation"), ct)
        )

    def confirm_segment(self) -> None:
        """Clear the review flag of the selected segment."""
        self.segment.SetTag(CONFIRMATION_TAG, STATUS_CONFIRMED)

    def set_3d_visibility(self, is_visible: bool) -> None:
        """Show or hide the selected node in the 3D views."""
        node = self.store.get_node(STOMACH_ROLE)
        node.CreateDefaultDisplayNodes()
        if is_visible and node.IsA("vtkMRMLSegmentationNode"):
            node.CreateClosedSurfaceRepresentation()
        node.GetDisplayNode().SetVisibility3D(is_visible)

    def hide_example_in_3d(self) -> None:
        """Hide the selected node if it is the example. A user's node is never hidden."""
        node = self.store.get_node(STOMACH_ROLE)
        if node and node.GetAttribute(EXAMPLE_ATTRIBUTE):
            self.set_3d_visibility(False)

    def update_scene(self) -> None:
        """Select a stomach segment or a CT that has just appeared, if none is selected."""
        if self.is_selection_locked:
            return
        stomach_segments = [
            (node, segment_id)
            for node in get_nodes_by_class(self.store.scene, "vtkMRMLSegmentationNode")
            for segment_id, segment in get_segments(node).items()
            if is_stomach_segment(segment) and not get_node_role(node)
        ]
        selected_node = self.store.get_node(STOMACH_ROLE)
        for node, segment_id in stomach_segments:
            is_new = (node, segment_id) not in self._known_segments
            if is_new and selected_node in (None, node) and not self.segment_id:
                self.select_stomach(node, segment_id)
        self._known_segments = stomach_segments
        # With no stomach yet, the only CT is the one to segment.
        cts = _list_ct_nodes(self.store.scene)
        if len(cts) == 1 and cts != self._known_cts and not self.store.get_node(STOMACH_ROLE):
            self.store.set_node(CT_ROLE, cts[0])
        self._known_cts = cts


def _list_ct_nodes(scene: Any) -> list[Node]:
    volumes = get_nodes_by_class(scene, "vtkMRMLScalarVolumeNode")
    return [volume for volume in volumes if not volume.IsA("vtkMRMLLabelMapVolumeNode")]
