"""The shape model and its anatomy."""
