"""Export of trained weights to an ONNX file for any grid size."""

import io
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from stomach_ssm.segmentation.network_format import POINT_TYPES

from .unet import WIDTHS, UNet


class _ProbabilityNetwork(nn.Module):
    def __init__(self, network: UNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor, points: Tensor, point_types: Tensor) -> Tensor:
        probabilities: Tensor = self.network(image, points, point_types)[0].softmax(dim=1)
        return probabilities


def export_network(role: str, weights_path: Path, output_path: Path) -> None:
    """Write the network with float16 weights, which the runtime casts to float32 as it loads."""
    network, stream = UNet(WIDTHS[role]), io.BytesIO()
    network.load_state_dict(torch.load(weights_path, "cpu"))
    grid_axes, point_axes = {2: "x", 3: "y", 4: "z"}, {1: "point_count"}
    inputs = {"image": grid_axes, "points": point_axes, "point_types": point_axes}
    torch.onnx.export(
        _ProbabilityNetwork(network).eval(),
        (torch.zeros(1, 1, 32, 32, 32), torch.zeros(1, 2, 3), torch.zeros(1, 2, len(POINT_TYPES))),
        stream,
        input_names=list(inputs),
        output_names=["probabilities"],
        dynamic_axes={**inputs, "probabilities": grid_axes},
        opset_version=17,
        dynamo=False,
    )
    model = onnx.load_from_string(stream.getvalue())
    for tensor in model.graph.initializer:
        if len(tensor.dims) == 5:
            name, values = tensor.name, numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(values, f"{name}.float16"))
            cast = helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, cast)
    onnx.checker.check_model(model)
    onnx.save(model, output_path)
