"""The clearance on either side of a surface."""

import numpy as np

from ..core.arrays import FloatArray, dot_rows

# Added to each squared distance, so that a point does not count as its own obstacle.
_DISTANCE_EPSILON_MM2 = 4


def compute_inverse_ball_radii(
    points: FloatArray, directions: FloatArray, obstacles: FloatArray
) -> FloatArray:
    """Return the inverse radius, in 1/mm, of the largest empty ball that touches each point.

    `points` and unit `directions` are (N, 3). Each ball's center lies along its direction, and
    the ball contains none of the (M, 3) `obstacles`. An unbounded ball gives zero.
    """
    center = obstacles.mean(axis=0)
    points, directions, obstacles = (
        array.astype(np.float32) for array in (points - center, directions, obstacles - center)
    )
    heights = directions @ obstacles.T - dot_rows(directions, points)[:, None]
    squared_distances = (
        points @ (-2 * obstacles.T)
        + dot_rows(obstacles, obstacles)
        + (dot_rows(points, points)[:, None] + _DISTANCE_EPSILON_MM2)
    )
    return (2 * (heights / squared_distances.clip(_DISTANCE_EPSILON_MM2)).max(axis=1)).clip(0)
