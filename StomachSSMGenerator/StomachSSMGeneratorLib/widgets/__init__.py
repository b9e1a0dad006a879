"""The Qt panel and its sections."""
