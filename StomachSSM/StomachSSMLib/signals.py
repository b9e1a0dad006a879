"""Change notifications for code that may not import Qt."""

from collections.abc import Callable


class Signal[**P]:
    """A list of callbacks, which `emit` calls synchronously in the order of connection."""

    def __init__(self) -> None:
        self._callbacks: list[Callable[P, object]] = []

    def connect(self, callback: Callable[P, object]) -> None:
        """Call `callback` on every `emit`."""
        self._callbacks.append(callback)

    def disconnect(self, callback: Callable[P, object]) -> None:
        """Remove `callback`, if it is connected."""
        self._callbacks = [other for other in self._callbacks if other != callback]

    def emit(self, *args: P.args, **kwargs: P.kwargs) -> None:
        """Call every connected callback with these arguments."""
        for callback in self._callbacks:
            callback(*args, **kwargs)
