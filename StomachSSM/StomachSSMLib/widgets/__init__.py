"""The Qt panel, and one section for each controller."""
