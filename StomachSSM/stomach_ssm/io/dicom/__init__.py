"""Reading and writing DICOM.

File names and attribute values can identify the patient, so no error message contains either.
"""
