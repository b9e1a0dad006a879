"""The built-in segmentation: the active shape model, started and guided by the network."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter

import numpy as np

from ..core.blas_threads import limit_blas_threads
from ..core.errors import InputError
from ..core.findings import Finding
from ..core.landmarks import LANDMARK_LABELS, OPENING_LABELS, Landmarks
from ..geometry.surface import Surface
from ..inference.mlp import load_bundled_network
from ..model.shape_model import ShapeModel
from ..registration.gauss_newton import ShapeParameters
from ..registration.posterior import estimate_from_landmarks
from .active_shape_model import ActiveShapeModel, CorrectionPoint
from .checks import (
    check_landmark_agreement,
    check_surface_against_ct,
    measure_boundary_confidence,
    measure_network_agreement,
)
from .corrections import merge_corrections
from .initialization import estimate_from_prediction
from .network import GuidePoint, predict_stomach
from .preprocessing import PreprocessedCT
from .volume import Volume

# A stomach at the edge of a scan can have a landmark just beyond the last slice.
MAX_OUTSIDE_MM = 10.0
_MAX_CORRECTION_DISTANCE_MM = 80.0
# A solution with this product of network Dice and boundary confidence ends the search.
_GOOD_SCORE = 0.65

type _Solution = tuple[ActiveShapeModel, ShapeParameters, Surface]


@dataclass(frozen=True, eq=False)
class Segmenter:
    """Segments `ct`, a result of `prepare_ct`. It caches all that corrections do not change.

    Without `use_network` it needs all five `landmarks`, and no onnxruntime. Raises InputError if a
    landmark is missing, or lies more than `MAX_OUTSIDE_MM` outside the image.
    """

    model: ShapeModel
    ct: Volume
    landmarks: Landmarks
    use_network: bool

    def __post_init__(self) -> None:
        if self._missing_labels and not self.use_network:
            raise InputError(
                f"This method needs all five landmarks. Place {', '.join(self._missing_labels)}.",
                code="missing_landmarks",
            )
        for label, position in self.landmarks.items():
            if (
                distance_mm := self.ct.compute_outside_distances(position[None])[0]
            ) > MAX_OUTSIDE_MM:
                raise InputError(
                    f"{label} lies {distance_mm:.0f} mm outside the image, and the limit is "
                    f"{MAX_OUTSIDE_MM:.0f} mm. Check that the landmarks belong to this CT.",
                    code="landmark_outside_image",
                )

    @limit_blas_threads()
    def segment_surface(
        self, corrections: Sequence[CorrectionPoint] = ()
    ) -> tuple[Surface, tuple[Finding, ...]]:
        """Return the stomach's surface in RAS mm, and its findings.

        Raises InputError if the CT shows no stomach, or a correction is far from it.
        """
        search, parameters, original = self._solution
        surface = guided = original
        if corrections:
            self._check_corrections(corrections, original)
            if self.use_network:
                prediction = predict_stomach(self.ct, [*self._landmark_points, *corrections])
                search = self._make_search(original, prediction)
            guided = search.fit_surface(parameters, corrections)
            surface = merge_corrections(original, guided, corrections)
        findings = (
            *check_surface_against_ct(self.ct, surface, self._unguided_stomach, guided, self.model),
            *check_landmark_agreement(self.model, guided, parameters.pose, self.landmarks),
        )
        return surface, findings

    @cached_property
    def _solution(self) -> _Solution:
        scored_solutions = []
        for parameters in self._generate_starts():
            solution = self._search_from(parameters)
            if not self._prediction or (score := self._score_solution(solution)) >= _GOOD_SCORE:
                return solution
            scored_solutions.append((score, solution))
        if not scored_solutions:
            raise InputError(
                "No stomach was found in this CT. Check that it covers the upper abdomen; if it "
                "does, give all five `landmarks`.",
                code="stomach_not_found",
                parameters=("landmarks",),
            )
        return max(scored_solutions, key=itemgetter(0))[1]

    def _generate_starts(self) -> Iterator[ShapeParameters]:
        if not self._missing_labels:
            yield estimate_from_landmarks(self.model, self.landmarks)
        if self._prediction:
            yield from estimate_from_prediction(self.model, self._prediction, self.landmarks)

    def _score_solution(self, solution: _Solution) -> float:
        surface, stomach = solution[2], self._prediction or self.ct.make_empty()
        dice = measure_network_agreement(self.ct, surface, stomach).dice
        return dice * measure_boundary_confidence(self.ct, surface, self.model)

    def _search_from(self, parameters: ShapeParameters) -> _Solution:
        initial_surface = self.model.instance(parameters.beta, parameters.pose)
        search = self._make_search(initial_surface, self._prediction)
        parameters = search.estimate_shape_parameters(parameters)
        return search, parameters, search.fit_surface(parameters)

    @cached_property
    def _prediction(self) -> Volume | None:
        return predict_stomach(self.ct, self._landmark_points) if self.use_network else None

    @cached_property
    def _unguided_stomach(self) -> Volume | None:
        """What the checks compare with. A later check of the mask has no landmarks either."""
        if not self.use_network:
            return None
        prediction = predict_stomach(self.ct) if self.landmarks else self._prediction
        return prediction or self.ct.make_empty()

    @property
    def _missing_labels(self) -> list[str]:
        return [label for label in LANDMARK_LABELS if label not in self.landmarks]

    @property
    def _landmark_points(self) -> list[GuidePoint]:
        return [
            ("opening" if label in OPENING_LABELS else "wall", position)
            for label, position in self.landmarks.items()
        ]

    def _make_search(self, region: Surface, prediction: Volume | None) -> ActiveShapeModel:
        image = PreprocessedCT.from_region(self.ct, region.vertices)
        network = load_bundled_network("wall")
        return ActiveShapeModel(self.model, network, image, self.landmarks, prediction)

    def _check_corrections(self, corrections: Sequence[CorrectionPoint], surface: Surface) -> None:
        positions = np.array([point.position for point in corrections])
        if (
            self.ct.compute_outside_distances(positions).max() > MAX_OUTSIDE_MM
            or surface.find_closest_points(positions)[0].max() > _MAX_CORRECTION_DISTANCE_MM
        ):
            raise InputError(
                "A correction lies outside the image, or more than "
                f"{_MAX_CORRECTION_DISTANCE_MM:.0f} mm from the stomach. Delete it.",
                code="correction_outside_image",
            )
