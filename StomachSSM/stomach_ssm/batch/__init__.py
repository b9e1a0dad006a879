"""Fitting a cohort case by case, so that an interrupted run can resume."""
