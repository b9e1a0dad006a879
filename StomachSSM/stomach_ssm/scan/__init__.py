"""The input of a fit: scan and label-map value types, with no file access."""
