"""Quality control of a fit. `verdict` applies `checks` and `organ_classifier` with `thresholds`."""
