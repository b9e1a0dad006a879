"""Access to MRML nodes: the parameter node, inputs and display. No Qt."""
