"""Software rendering of surfaces, with no display and no GPU."""
