# Stands in for the parts of Slicer's build that install nothing.
