"""The choice of solver. It imports no NumPy, since `--help` lists the choices."""

from dataclasses import dataclass

from ..core.errors import InputError

SOLVER_NAMES = ("gauss-newton", "pytorch3d")
DEVICE_NAMES = ("auto", "cpu", "cuda")


@dataclass(frozen=True)
class Solver:
    """A solver from `SOLVER_NAMES`.

    `python` is the executable or the environment directory in which PyTorch3D runs, and `device`
    is one of `DEVICE_NAMES`. Raises InputError for an unknown name or an unsupported option.
    """

    name: str = SOLVER_NAMES[0]
    python: str | None = None
    device: str = DEVICE_NAMES[0]

    def __post_init__(self) -> None:
        _check_choice("solver", self.name, SOLVER_NAMES, "unknown_solver")
        _check_choice("device", self.device, DEVICE_NAMES, "unknown_device")
        if self.name != "pytorch3d" and (self.python or self.device == "cuda"):
            parameter, value = ("python", self.python) if self.python else ("device", self.device)
            raise InputError(
                f"The solver {self.name!r} does not support `{parameter}` {value}. "
                f"Set `solver` to pytorch3d, or omit `{parameter}`.",
                code="unsupported_solver_option",
                parameters=("solver", parameter),
            )


def _check_choice(parameter: str, value: str, choices: tuple[str, ...], code: str) -> None:
    if value not in choices:
        raise InputError(
            f"The {parameter} {value!r} is unknown. Set `{parameter}` to {' or '.join(choices)}.",
            code=code,
            parameters=(parameter,),
        )


DEFAULT_SOLVER = Solver()


def select_solver_python(solver_name: str, python: str | None) -> str | None:
    """Return `python` if it is set and the solver uses it, and otherwise None.

    A form keeps the path while another solver is selected, and `Solver` would reject it.
    """
    return python if python and solver_name == "pytorch3d" else None
