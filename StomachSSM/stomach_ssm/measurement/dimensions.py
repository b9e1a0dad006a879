"""The paper's three dimensions."""

from typing import NamedTuple, Self

from ..geometry.polylines import compute_polyline_length_mm
from ..geometry.surface import Surface
from ..model.anatomy import Anatomy

CURVATURE_NAMES = ("greater_curvature", "lesser_curvature")


class Dimensions(NamedTuple):
    """The lengths of both curvatures, and the enclosed volume.

    Both curvatures run along the surface from the GEJ to the pylorus, the greater over the dome.
    """

    greater_curvature_cm: float
    lesser_curvature_cm: float
    volume_ml: float

    @classmethod
    def from_surface(cls, surface: Surface, anatomy: Anatomy) -> Self:
        """Measure a `surface` whose vertices correspond to those of `anatomy`."""
        greater_cm, lesser_cm = (
            compute_polyline_length_mm(anatomy.curves[name].on(surface.vertices)) / 10
            for name in CURVATURE_NAMES
        )
        return cls(greater_cm, lesser_cm, surface.volume_ml)

    def to_dict(self) -> dict[str, float]:
        """Return the values by their names as generator parameters and columns of shapes.csv."""
        return {
            "greater_curvature_cm": self.greater_curvature_cm,
            "lesser_curvature_cm": self.lesser_curvature_cm,
            "volume_ml": self.volume_ml,
        }
