"""The nodes of the case under review, and the corrections that are read back from them."""

import json
from collections.abc import Mapping

import numpy as np
from slicer.i18n import tr as _

from stomach_ssm.annotation.corrections import CORRECTION_STEM
from stomach_ssm.geometry.surface import Surface
from stomach_ssm.io.markups import serialize_landmarks
from stomach_ssm.io.masks import serialize_mask
from stomach_ssm.io.meshes import serialize_mesh

from .landmark_points import LandmarkPoints, initialize_landmark_node
from .nodes import add_ct_volume, set_segment_mask, show_surface
from .parameter_node import CT_ROLE, LANDMARKS_ROLE, STOMACH_ROLE, ParameterStore
from .segments import create_segmentation_node, get_segments
from .shape_display import FIT_COLOR, set_node_visibility
from .stomach_input import StomachInput

REVIEW_CT_ROLE, REVIEW_STOMACH_ROLE = "ReviewCT", "ReviewStomach"
REVIEW_LANDMARKS_ROLE, REVIEW_FIT_ROLE = "ReviewPoints", "ReviewFit"
_INPUT_ROLES = {
    REVIEW_CT_ROLE: CT_ROLE,
    REVIEW_STOMACH_ROLE: STOMACH_ROLE,
    REVIEW_LANDMARKS_ROLE: LANDMARKS_ROLE,
}
_STORED_FIT_COLOR = (0.3, 0.65, 1.0)


def show_review_case(
    store: ParameterStore, name: str, arrays: Mapping[str, np.ndarray]
) -> list[str]:
    """Show the result of `run_review_case_task` as the module's input, and return its messages."""
    landmarks, given_labels, messages = json.loads(str(arrays["metadata"]))
    ct = add_ct_volume(arrays["ct"], arrays["ct_affine"], name) if "ct" in arrays else None
    store.set_node(REVIEW_CT_ROLE, ct)
    if "mask" in arrays:
        node, segment_id = create_segmentation_node(store.scene, name, ct)
        set_segment_mask(node, segment_id, arrays["mask"], arrays["affine"])
        store.set_node(REVIEW_STOMACH_ROLE, node)
    elif "vertices" in arrays:
        surface = Surface(arrays["vertices"], arrays["faces"])
        node = show_surface(store, REVIEW_STOMACH_ROLE, name, surface, {})
        node.GetDisplayNode().SetColor(FIT_COLOR)
        set_node_visibility(node, in_3d_views=True, in_slice_views=True)
    surface = Surface(arrays["fit_vertices"], arrays["fit_faces"])
    node = show_surface(store, REVIEW_FIT_ROLE, _("{name}: fit").format(name=name), surface, {})
    node.GetDisplayNode().SetColor(_STORED_FIT_COLOR)
    set_node_visibility(node, in_3d_views=True, in_slice_views=True)
    points = initialize_landmark_node(
        store.get_or_create_node(REVIEW_LANDMARKS_ROLE, "vtkMRMLMarkupsFiducialNode", name)
    )
    for label, position in landmarks.items():
        points.set_position(label, np.array(position), is_proposal=label not in given_labels)
    for role, input_role in _INPUT_ROLES.items():
        store.set_node(input_role, store.get_node(role))
    return messages


def remove_review_nodes(store: ParameterStore) -> None:
    """Remove the nodes of the case from the scene."""
    store.remove_nodes(*_INPUT_ROLES, REVIEW_FIT_ROLE)


def serialize_review_nodes(store: ParameterStore) -> dict[str, bytes]:
    """Return the case's stomach and landmarks as correction files, by file name.

    Raises InputError if the segment is empty.
    """
    files = {}
    if node := store.get_node(REVIEW_LANDMARKS_ROLE):
        points = LandmarkPoints(node)
        text = serialize_landmarks(points.get_positions(), points.get_user_landmarks())
        files[f"{CORRECTION_STEM}.mrk.json"] = text.encode()
    node = store.get_node(REVIEW_STOMACH_ROLE)
    segment_id = next(iter(get_segments(node)), "")
    if segment_id or (node and node.IsA("vtkMRMLModelNode")):
        arrays = StomachInput.from_node(
            node, segment_id, store.get_node(REVIEW_CT_ROLE)
        ).to_arrays()
        if "mask" in arrays:
            filename = f"{CORRECTION_STEM}.seg.nrrd"
            files[filename] = serialize_mask(arrays["mask"], arrays["affine"], filename)
        else:
            surface = Surface(arrays["vertices"], arrays["faces"])
            files[f"{CORRECTION_STEM}.vtp"] = serialize_mesh(surface, ".vtp")
    return files
