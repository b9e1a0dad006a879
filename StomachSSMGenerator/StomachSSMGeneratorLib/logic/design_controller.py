"""The design of one stomach, and the preset from which random stomachs are sampled."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

from stomach_ssm.core.blas_threads import limit_blas_threads
from stomach_ssm.core.errors import InputError
from stomach_ssm.io.atomic import write_text_atomically
from stomach_ssm.synthesis.generator import Generator, SyntheticStomach
from stomach_ssm.synthesis.parameters import (
    DIMENSION_PARAMETERS,
    NEUTRAL_VALUES,
    ParameterRange,
    ParameterValues,
)
from stomach_ssm.synthesis.presets import Preset, read_preset
from stomach_ssm.synthesis.sampling import sample_valid_stomach
from StomachSSMLib.logic.base_controller import BaseController
from StomachSSMLib.mrml.parameter_node import ParameterStore

from ..mrml.settings import CUSTOM_PRESET, DesignSettings, PreviewSettings, RangeSettings

_INITIAL_TYPE_WEIGHT = 0.5
_read_preset_cached = lru_cache(read_preset)


class DesignController(BaseController):
    """Edits the design parameters and the preset's ranges."""

    def __init__(self, store: ParameterStore) -> None:
        super().__init__(store)
        self._stomach_cache: (
            tuple[ParameterValues, SyntheticStomach | None, InputError | None] | None
        ) = None

    @cached_property
    def generator(self) -> Generator:
        """The generator, which is loaded on first use."""
        return Generator()

    def generate_stomach(self) -> tuple[SyntheticStomach | None, InputError | None]:
        """Return the designed stomach, or None and the error that rejects its parameters."""
        values = self.store.get_settings(DesignSettings).values
        if not self._stomach_cache or self._stomach_cache[0] != values:
            try:
                with limit_blas_threads():
                    self._stomach_cache = values, self.generator.make(**values), None
            except InputError as error:
                self._stomach_cache = values, None, error
        return self._stomach_cache[1:]

    @property
    def parameter_values(self) -> ParameterValues:
        """The value of every parameter. A dimension that is not set has its measured value."""
        stomach = self.generate_stomach()[0]
        return {
            **NEUTRAL_VALUES,
            **(stomach.parameters if stomach else {}),
            **self.store.get_settings(DesignSettings).values,
        }

    def set_parameter(self, name: str, value: float) -> None:
        """Set one parameter of the design, and show the design in the preview."""
        values = {**self.store.get_settings(DesignSettings).values, name: value}
        # `shape_type` has no effect while `type_weight` is zero.
        if name == "shape_type":
            values.setdefault("type_weight", _INITIAL_TYPE_WEIGHT)
        self._store_values(values)

    def clear_dimension_targets(self) -> None:
        """Unset the curvature lengths and the volume, so that they follow the shape."""
        self._store_values(
            {
                name: value
                for name, value in self.store.get_settings(DesignSettings).values.items()
                if name not in DIMENSION_PARAMETERS
            }
        )

    def reset_parameters(self) -> None:
        """Unset every parameter."""
        self._store_values({})

    def randomize_parameters(self, seed: int) -> None:
        """Use shape 0 of the data set with `seed`. Raises InputError if a range is invalid."""
        self._store_values(
            sample_valid_stomach(self.generator, self.build_preset(), seed, 0)[0].parameters
        )
        self.store.update_settings(DesignSettings, seed=seed)

    @property
    def ranges(self) -> Mapping[str, Sequence[float]]:
        """The minimum and maximum of each parameter in the selected preset."""
        settings = self.store.get_settings(RangeSettings)
        return (
            settings.custom_ranges
            if settings.preset == CUSTOM_PRESET
            else _read_preset_cached(settings.preset).ranges
        )

    def build_preset(self) -> Preset:
        """Return the selected preset. Raises InputError if a range is invalid."""
        return _read_preset_cached("paper").with_ranges(**self.ranges)

    def select_preset(self, name: str) -> None:
        """Select a bundled preset or `CUSTOM_PRESET`, which starts from the current ranges."""
        custom_ranges = self.store.get_settings(RangeSettings).custom_ranges or self.ranges
        self.store.update_settings(RangeSettings, preset=name, custom_ranges=custom_ranges)

    def set_range(self, name: str, value_range: ParameterRange) -> None:
        """Change one range, which selects the custom preset."""
        self.store.update_settings(
            RangeSettings, preset=CUSTOM_PRESET, custom_ranges={**self.ranges, name: value_range}
        )

    def save_preset(self, path: Path) -> None:
        """Write the ranges and the design to a preset file."""
        write_text_atomically(
            path,
            replace(
                self.build_preset(), design=self.store.get_settings(DesignSettings).values
            ).to_json(),
        )

    def load_preset(self, path: Path) -> None:
        """Select the ranges and any design of a preset file. Raises InputError if it is invalid."""
        preset = read_preset(path)
        self.store.update_settings(RangeSettings, preset=CUSTOM_PRESET, custom_ranges=preset.ranges)
        if preset.design:
            self._store_values(preset.design)

    def _store_values(self, values: ParameterValues) -> None:
        self.store.update_settings(DesignSettings, values=dict(values))
        self.store.update_settings(PreviewSettings, preview=True, browsed_index=None)
