"""File readers and writers. LPS coordinates appear only in this package."""
