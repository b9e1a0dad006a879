"""The implementation of the StomachSSMGenerator module. Only `widgets` imports Qt."""
