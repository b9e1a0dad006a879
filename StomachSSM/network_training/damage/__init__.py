"""Training and calibration of the network that finds and repairs segmentation damage."""
