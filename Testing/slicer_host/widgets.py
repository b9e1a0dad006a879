"""Mocks of the CTK and qMRML widgets, with only members that the real ones have."""

from PySide6 import QtWidgets
from PySide6.QtCore import Property, Qt, Signal


def make_stored_property(value_type, name, default):
    return Property(
        value_type,
        lambda self: vars(self).get(f"_{name}", default),
        lambda self, value: vars(self).update({f"_{name}": value}),
    )


class ctkCollapsibleButton(QtWidgets.QGroupBox):
    SIGNATURES = ("contentsCollapsed(bool)",)
    contentsCollapsed = Signal(bool)
    _collapsed = False

    def _set_collapsed(self, collapsed):
        self.setMaximumHeight(24 if collapsed else 2**24 - 1)
        if collapsed != self._collapsed:
            self._collapsed = collapsed
            self.contentsCollapsed.emit(collapsed)

    text = Property(str, lambda self: self.title(), lambda self, text: self.setTitle(text))
    collapsed = Property(bool, lambda self: self._collapsed, _set_collapsed)


class ctkPathLineEdit(QtWidgets.QLineEdit):
    SIGNATURES = ("currentPathChanged(QString)", "validInputChanged(bool)")
    currentPathChanged = Signal(str)
    validInputChanged = Signal(bool)
    currentPath = Property(str, lambda self: self.text(), lambda self, path: self.setText(path))

    def __init__(self, parent=None):
        super().__init__(parent)
        self._is_valid = False
        self.textChanged.connect(self._emit_path_signals)

    def _emit_path_signals(self, path):
        """As in CTK, an empty path is invalid and emits no currentPathChanged."""
        was_valid, self._is_valid = self._is_valid, bool(path)
        if path:
            self.currentPathChanged.emit(path)
        if was_valid != self._is_valid:
            self.validInputChanged.emit(self._is_valid)


class ctkSliderWidget(QtWidgets.QWidget):
    SIGNATURES = ("valueChanged(double)",)
    valueChanged = Signal(float)

    def __init__(self, parent=None):
        super().__init__(parent)
        self.spin, self.slider = QtWidgets.QDoubleSpinBox(), QtWidgets.QSlider(Qt.Horizontal)
        row = QtWidgets.QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.slider)
        row.addWidget(self.spin)
        self.slider.setRange(-300, 300)
        self.spin.valueChanged.connect(lambda value: self.slider.setValue(round(100 * value)))
        self.spin.valueChanged.connect(self.valueChanged)

    def _make_spin_property(value_type, name):
        return Property(
            value_type,
            lambda self: self.spin.property(name),
            lambda self, value: self.spin.setProperty(name, value),
        )

    value, minimum, maximum = (
        _make_spin_property(float, "value"),
        _make_spin_property(float, "minimum"),
        _make_spin_property(float, "maximum"),
    )
    singleStep, decimals, suffix = (
        _make_spin_property(float, "singleStep"),
        _make_spin_property(int, "decimals"),
        _make_spin_property(str, "suffix"),
    )
    pageStep = make_stored_property(float, "pageStep", 10.0)


class qMRMLNodeComboBox(QtWidgets.QComboBox):
    SIGNATURES = ("nodeActivated(vtkMRMLNode*)",)
    nodeActivated = Signal(object)
    nodeTypes = make_stored_property("QStringList", "nodeTypes", ())
    noneDisplay = make_stored_property(str, "noneDisplay", "None")
    scene = node = None

    def setMRMLScene(self, scene):
        self.scene = scene

    def setCurrentNode(self, node):
        assert node is None or (
            self.scene.IsNodePresent(node) and any(map(node.IsA, self.nodeTypes))
        )
        self.node = node
        self.clear()
        self.addItem(node.GetName() if node else self.noneDisplay)

    def simulate_selection(self, node):
        """Select `node` as the user would. The real widget has no such method."""
        self.setCurrentNode(node)
        self.nodeActivated.emit(node)


class qMRMLSegmentEditorWidget(QtWidgets.QWidget):
    """Draws nothing, but configures the real editor node."""

    settings = None
    has_shortcuts = False

    def setMRMLScene(self, scene):
        self.scene = scene

    def setMRMLSegmentEditorNode(self, node):
        self.settings = node

    def setSegmentationNode(self, node):
        self.settings.SetAndObserveSegmentationNode(node)

    def setSourceVolumeNode(self, node):
        self.settings.SetAndObserveSourceVolumeNode(node)

    def setCurrentSegmentID(self, segment_id):
        self.settings.SetSelectedSegmentID(segment_id)

    def installKeyboardShortcuts(self):
        self.has_shortcuts = True

    def uninstallKeyboardShortcuts(self):
        self.has_shortcuts = False

    def setActiveEffect(self, effect):
        assert effect is None

    def setActiveEffectByName(self, name):
        self.effect = name

    def updateEffectList(self):
        pass

    def removeViewObservations(self):
        pass


CUSTOM_WIDGET_CLASSES = (
    ctkCollapsibleButton,
    ctkPathLineEdit,
    qMRMLNodeComboBox,
    qMRMLSegmentEditorWidget,
)
