"""PySide6 objects that behave as PythonQt's do.

Properties are attributes, a name that is no property cannot be assigned, and signals are
connected by their C++ signatures.
"""

from PySide6 import QtCore


class PythonQtProxy:
    """Gives the QObject `target` PythonQt's interface."""

    def __init__(self, target):
        object.__setattr__(self, "target", target)

    def __getattr__(self, name):
        if name == "name":
            return self.target.objectName()
        if self._is_property(name):
            return self.target.property(name)
        method = getattr(self.target, name)
        return lambda *arguments: wrap_object(method(*map(unwrap_object, arguments)))

    def __setattr__(self, name, value):
        if not self._is_property(name) or not self.target.setProperty(name, value):
            raise AttributeError(f"{type(self.target).__name__}.{name} cannot be set to {value!r}")

    def connect(self, signature, slot):
        name = signature.partition("(")[0]
        signatures = getattr(self.target, "SIGNATURES", ())
        if signature not in signatures and (
            signatures or self.target.metaObject().indexOfSignal(signature) < 0
        ):
            raise AttributeError(f"{type(self.target).__name__} has no signal {signature}")
        signal = getattr(self.target, name)
        signal.connect(
            (lambda: slot()) if signature.endswith("()") else (lambda value: slot(value))
        )

    def _is_property(self, name):
        return self.target.metaObject().indexOfProperty(name) >= 0


def wrap_object(value):
    """Wrap a QObject, or each one in a list. Return any other value unchanged."""
    if isinstance(value, list):
        return list(map(wrap_object, value))
    return PythonQtProxy(value) if isinstance(value, QtCore.QObject) else value


def unwrap_object(value):
    """Return the target of a proxy, or any other value unchanged."""
    return value.target if isinstance(value, PythonQtProxy) else value


def wrap_class(qt_class):
    """Return a constructor that takes and returns proxies."""
    return lambda *arguments: wrap_object(qt_class(*map(unwrap_object, arguments)))
