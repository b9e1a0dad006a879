"""A module's settings and node references, kept in its parameter node and saved with the scene."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import Field, replace
from typing import Any, ClassVar, Protocol, Self

import slicer
from slicer.i18n import tr as _

from stomach_ssm.core.errors import InputError

# Versions 2 and 3 only add fields, which take their defaults in an older scene.
FORMAT_VERSION = 3
type Node = Any
_MAIN_MODULE_NAME = "StomachSSM"

# Roles of the nodes that the user selects.
CT_ROLE, STOMACH_ROLE, LANDMARKS_ROLE = "CT", "Stomach", "Landmarks"


class StoredSettings(Protocol):
    """A dataclass that is saved as JSON in the scene parameter `PARAMETER_NAME`."""

    PARAMETER_NAME: ClassVar[str]
    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Read the stored form, which has every key of `to_dict`."""

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form."""


class ParameterStore:
    """Typed access to one module's parameter node.

    `defaults` holds, by settings class, field values that apply until the scene stores that class.
    """

    def __init__(self, scene: Any, module_name: str = _MAIN_MODULE_NAME) -> None:
        self.scene, self._module_name = scene, module_name
        self.defaults: dict[type, dict[str, Any]] = {}

    @property
    def parameter_node(self) -> Node:
        """The module's singleton node, which is created on first use."""
        node = self.scene.GetSingletonNode(self._module_name, "vtkMRMLScriptedModuleNode")
        if node is None:
            node = slicer.vtkMRMLScriptedModuleNode()
            node.SetSingletonTag(self._module_name)
            node.SetName(self._module_name)
            node = self.scene.AddNode(node)
        return node

    def get_settings[SettingsT: StoredSettings](self, settings_class: type[SettingsT]) -> SettingsT:
        """Return the stored settings. Raises InputError if their format version is too new."""
        document = json.loads(
            self.parameter_node.GetParameter(settings_class.PARAMETER_NAME) or "{}"
        )
        if (version := document.pop("format_version", FORMAT_VERSION)) > FORMAT_VERSION:
            message = _(
                "This scene has format version {version}, and the extension reads up to "
                "{supported_version}. Update the extension."
            )
            raise InputError(
                message.format(version=version, supported_version=FORMAT_VERSION),
                code="unsupported_scene_version",
            )
        return settings_class.from_dict(
            {**settings_class(**self.defaults.get(settings_class, {})).to_dict(), **document}
        )

    def update_settings(self, settings_class: type[StoredSettings], **changes: Any) -> None:
        """Store the settings with the fields in `changes` replaced."""
        document = {
            "format_version": FORMAT_VERSION,
            **replace(self.get_settings(settings_class), **changes).to_dict(),
        }
        self.parameter_node.SetParameter(settings_class.PARAMETER_NAME, json.dumps(document))

    def get_node(self, role: str) -> Node:
        """Return the node referenced under `role`, or None."""
        return self.parameter_node.GetNodeReference(role)

    def set_node(self, role: str, node: Node) -> None:
        """Reference `node` under `role`. None clears the reference."""
        self.parameter_node.SetNodeReferenceID(role, node.GetID() if node else None)

    def get_or_create_node(self, role: str, class_name: str, name: str) -> Node:
        """Return the module's node for `role`, which is created if it does not exist."""
        if not (node := self.get_node(role)):
            node = self.scene.AddNewNodeByClass(class_name, name)
            node.SetAttribute(f"{self._module_name}.Role", role)
            self.set_node(role, node)
        return node

    def remove_nodes(self, *roles: str) -> None:
        """Remove the nodes for `roles`, with their display nodes, from the scene."""
        for node in filter(None, map(self.get_node, roles)):
            display_count = (
                node.GetNumberOfDisplayNodes() if node.IsA("vtkMRMLDisplayableNode") else 0
            )
            displays = [node.GetNthDisplayNode(index) for index in range(display_count)]
            for removed_node in (node, *displays):
                if removed_node and removed_node.GetScene():
                    self.scene.RemoveNode(removed_node)

    def hide_orphaned_nodes(self) -> None:
        """Hide and rename the module's nodes that lost their role, for example by an import."""
        for node in get_nodes_by_class(self.scene, "vtkMRMLDisplayableNode"):
            if (role := get_node_role(node, self._module_name)) and self.get_node(role) is not node:
                node.RemoveAttribute(f"{self._module_name}.Role")
                node.SetName(_("{name} (earlier)").format(name=node.GetName()))
                node.SetDisplayVisibility(False)


def get_node_role(node: Node, module_name: str = _MAIN_MODULE_NAME) -> str:
    """Return the role for which the module created `node`, or "" for any other node."""
    return node.GetAttribute(f"{module_name}.Role") or ""


def get_nodes_by_class(scene: Any, class_name: str) -> list[Node]:
    """Return the nodes of `class_name` and of its subclasses."""
    display_count = scene.GetNumberOfNodesByClass(class_name)
    return [scene.GetNthNodeByClass(index, class_name) for index in range(display_count)]
