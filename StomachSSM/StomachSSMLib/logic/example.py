"""A synthetic CT and stomach, for trying the module without a download."""

from slicer.i18n import tr as _

from stomach_ssm.io.model_file import bundled_model
from stomach_ssm.model.example import make_example_mask
from stomach_ssm.scan.confirmation import CONFIRMATION_TAG, STATUS_CONFIRMED
from stomach_ssm.segmentation.example_ct import make_example_ct

from ..mrml.nodes import add_ct_volume, set_segment_mask
from ..mrml.parameter_node import Node, ParameterStore
from ..mrml.segments import create_segmentation_node

EXAMPLE_ATTRIBUTE = "StomachSSM.Example"


def load_example_nodes(store: ParameterStore) -> tuple[Node, str]:
    """Add the example's CT and segmentation to the scene. Return the latter and its segment ID."""
    image = make_example_ct(bundled_model())[0]
    ct = add_ct_volume(image.values, image.affine, _("Example CT (made up)"))
    # The mask has its own grid. With the CT's as the reference geometry, saving would resample it.
    node, segment_id = create_segmentation_node(store.scene, _("Example stomach (made up)"), None)
    node.SetNodeReferenceID(node.GetReferenceImageGeometryReferenceRole(), ct.GetID())
    node.SetAttribute(EXAMPLE_ATTRIBUTE, "1")
    set_segment_mask(node, segment_id, *make_example_mask(bundled_model()))
    node.GetSegmentation().GetSegment(segment_id).SetTag(CONFIRMATION_TAG, STATUS_CONFIRMED)
    node.CreateClosedSurfaceRepresentation()
    return node, segment_id
