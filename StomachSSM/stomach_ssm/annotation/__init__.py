"""Storage of the landmarks that raters place on a cohort, and inter-rater agreement."""
