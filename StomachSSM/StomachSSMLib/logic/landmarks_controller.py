"""Step 2: guided placement of the landmarks."""

from slicer.i18n import tr as _

from stomach_ssm.core.errors import InputError
from stomach_ssm.core.landmarks import LANDMARK_LABELS, Landmarks

from ..mrml.landmark_points import LandmarkPoints, initialize_landmark_node
from ..mrml.landmark_spheres import update_landmark_spheres
from ..mrml.nodes import get_interaction_node, is_place_mode_active, start_place_mode
from ..mrml.parameter_node import LANDMARKS_ROLE, ParameterStore
from .annotation_mode import AnnotationMode
from .base_controller import BaseController


class LandmarksController(BaseController):
    """Places a queue of landmarks, one per click, in the selected point list."""

    def __init__(self, store: ParameterStore, mode: AnnotationMode) -> None:
        super().__init__(store)
        self._mode = mode
        self._queued_labels: list[str] = []
        self._placement_target: LandmarkPoints | None = None
        self._spheres_cache_key: object = None

    @property
    def points(self) -> LandmarkPoints | None:
        """The selected point list, if any."""
        node = self.store.get_node(LANDMARKS_ROLE)
        return LandmarkPoints(node) if node else None

    @property
    def current_label(self) -> str:
        """The landmark that the next click places, or ""."""
        return self._queued_labels[0] if self._queued_labels else ""

    @property
    def is_selection_locked(self) -> bool:
        """Whether an annotation session determines the point list."""
        return self._mode.is_active

    @property
    def is_editable(self) -> bool:
        """False while an annotation session has no case open."""
        return not self._mode.is_active or self._mode.is_case_open

    def ensure_points(self) -> LandmarkPoints:
        """Return the selected point list, which is created first if there is none."""
        if not (points := self.points):
            name = self.store.scene.GenerateUniqueName(_("Stomach landmarks"))
            points = initialize_landmark_node(
                self.store.scene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", name)
            )
            self.store.set_node(LANDMARKS_ROLE, points.node)
        return points

    def get_user_landmarks(self) -> Landmarks:
        """Return the landmarks that the user placed or confirmed, in world RAS, mm."""
        return self.points.get_user_landmarks() if self.points else {}

    def get_statuses(self) -> dict[str, str]:
        """Return "missing", "proposed" or "placed" by label. An invalid list has all missing."""
        statuses = dict.fromkeys(LANDMARK_LABELS, "missing")
        if (points := self.points) and not self.get_unmet_precondition():
            statuses |= dict.fromkeys(points.get_positions(), "placed")
            statuses |= dict.fromkeys(points.get_proposed_labels(), "proposed")
        return statuses

    def get_unmet_precondition(self) -> str:
        """Return what is wrong with the labels of the point list, or ""."""
        if not (points := self.points):
            return ""
        try:
            indices = points.get_point_indices()
        except InputError as error:
            return str(error)
        if points.node.GetNumberOfControlPoints() and not indices:
            message = _("No point has a landmark's name. Rename them {names}.")
            return message.format(names=", ".join(LANDMARK_LABELS))
        return ""

    def start_placement(self, *labels: str) -> None:
        """Queue `labels`, by default the missing ones, and enter place mode."""
        self.stop_placement()
        self._placement_target = self.ensure_points()
        self._placement_target.add_missing_points()
        self._queued_labels = list(labels) or [
            label for label, status in self.get_statuses().items() if status == "missing"
        ]
        self._place_current_label()

    def skip_landmark(self) -> None:
        """Advance to the next queued landmark without placing the current one."""
        if points := self._placement_target:
            unplaced_labels = points.get_point_indices().keys() - points.get_positions().keys()
            if self.current_label in unplaced_labels:
                # Otherwise the next click would place the point that still follows the mouse.
                points.unset_position(self.current_label)
        self._advance_queue()

    def stop_placement(self) -> None:
        """Empty the queue and leave place mode, if placement is active."""
        self._queued_labels = self._queued_labels[:1]
        if self._queued_labels:
            self.skip_landmark()

    def reset_state(self) -> None:
        """Stop the placement."""
        self.stop_placement()

    def update_scene(self) -> None:
        """Advance the queue after a click, and move the colored spheres to the points."""
        if self.get_unmet_precondition():
            self._queued_labels = []
            return
        if points := self.points:
            points.clear_moved_proposals()
        if not self._queued_labels:
            if points:
                points.restore_unset_position()
        elif points != self._placement_target:
            self.stop_placement()
        elif self.get_statuses()[self.current_label] != "missing":
            self._advance_queue()
        elif not is_place_mode_active(self.store.scene):
            self.stop_placement()
        self._spheres_cache_key = update_landmark_spheres(
            self.store, points, self._spheres_cache_key
        )

    def _advance_queue(self) -> None:
        self._queued_labels = self._queued_labels[1:]
        self._place_current_label()

    def _place_current_label(self) -> None:
        if points := self._placement_target:
            points.restore_unset_position()
        if points and self._queued_labels:
            index = points.unset_position(self.current_label)
            points.node.SetControlPointPlacementStartIndex(index)
            start_place_mode(points.node)
        else:
            interaction = get_interaction_node(self.store.scene)
            interaction.SetCurrentInteractionMode(interaction.ViewTransform)
        self.changed.emit()
