"""Puts PyTorch on the same side of each kink as the server.

Among the millions of units in a network of ReLUs, a few lie within rounding of 0. Two right
programs may put one on different sides, where the slopes differ. So PyTorch's backward pass,
wherever it chooses a slope, reads the server's values in place of its own, if the two agree.
"""

from pathlib import Path
from typing import Any

import onnx
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tests.onnx.client import OUTPUT_TOLERANCE, Arrays, relative_error, run, worst
from tests.onnx.export import build, differentiate

aten = torch.ops.aten

# The second argument of each is the tensor that decides the slopes.
CHOOSERS = {aten.threshold_backward, aten.hardtanh_backward, aten.leaky_relu_backward,
            aten.hardswish_backward, aten.hardsigmoid_backward,
            aten.max_pool2d_with_indices_backward}
KINKED = {"Clip", "LeakyRelu", "HardSwish", "HardSigmoid", "MaxPool"}


def deciding_values(graph: Any) -> list[str]:
    """PyTorch keeps the result of a ReLU, and the operand of the others."""
    return list(dict.fromkeys(node.output[0] if node.op_type == "Relu" else node.input[0]
                              for node in graph.node if node.op_type in {"Relu", *KINKED}))


class SameSides(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, served: Arrays) -> None:
        super().__init__()
        self.served = served

    def twin(self, x: Any) -> Any:
        own = x.detach().numpy()
        nearest = min(self.served.values(), key=lambda other: relative_error(other, own),
                      default=own)
        return torch.tensor(nearest) if relative_error(nearest, own) <= OUTPUT_TOLERANCE else x

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args = list(args)
        if op.overloadpacket in CHOOSERS:
            args[1] = self.twin(args[1])
        if op.overloadpacket is aten.max_pool2d_with_indices_backward:
            args[-1] = aten.max_pool2d_with_indices(*args[1:-1])[1]
        return op(*args, **kwargs or {})


def error_on_same_sides(model_url: str, case: Path, record: dict[str, Arrays]) -> float:
    """That of the gradients, for the record's inputs and cotangents."""
    graph = onnx.load(case / "model.onnx").graph
    served, gradients = run(model_url, record["input"], record["cotangent"],
                            list(record["gradient"]), deciding_values(graph))
    model = build(case.stem)[0]
    inputs = {x.name: torch.tensor(record["input"][x.name]) for x in graph.input}
    cotangents = {name: torch.tensor(dy) for name, dy in record["cotangent"].items()}
    with SameSides(served):
        return worst(gradients, differentiate(model, graph, inputs, cotangents)["gradient"])
