"""The restrictions that an annotation session puts on the other controllers."""

from dataclasses import dataclass


@dataclass
class AnnotationMode:
    """Shared by the controllers. Only `AnnotationController` writes it."""

    is_active: bool = False
    is_blind: bool = False
    is_case_open: bool = False
