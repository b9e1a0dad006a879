"""Surfaces, poses and voxel grids, independent of stomach anatomy."""
