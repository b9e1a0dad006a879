"""Training code of the bundled networks. It is in neither the wheel nor the extension."""
