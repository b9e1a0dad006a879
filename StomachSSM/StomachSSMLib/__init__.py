"""The Slicer side of StomachSSM. Only `widgets` imports Qt."""
