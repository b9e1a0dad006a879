"""Training and ONNX export of the two networks that segment the stomach in a CT."""
