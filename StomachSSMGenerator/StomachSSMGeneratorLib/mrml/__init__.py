"""Access to MRML nodes: settings, preview and plots. No Qt."""
