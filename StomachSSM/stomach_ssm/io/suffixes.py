"""The suffixes of all file formats that can contain a stomach."""

from .images import IMAGE_SUFFIXES
from .meshes import MESH_SUFFIXES

# DICOM is recognized by its content. A file with this suffix is more often a CT slice than a scan.
DICOM_SUFFIX = ".dcm"
SCAN_SUFFIXES = IMAGE_SUFFIXES + MESH_SUFFIXES
