"""Training of a shape model and its template from scans and synthetic shapes."""
