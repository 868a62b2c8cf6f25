"""Published models as PyTorch modules. As a script, this exports one: published.py NAME FOLDER

The folder gets model.onnx, which every other server loads, and weights.json, which pairs the file's
weights with the module's parameters.
"""

import json
import sys
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

from tests.bench.published import EMBEDDINGS, MODELS, OUTPUT, Published

torch = import_module("torch")
Module = Any


def fold_batch_norms(module: Module) -> None:
    """As the exporter does. In these networks each follows its convolution, as its next sibling."""
    children = list(module.named_children())
    for (name, layer), (next_name, following) in zip(children, children[1:]):
        if isinstance(layer, torch.nn.Conv2d) and isinstance(following, torch.nn.BatchNorm2d):
            setattr(module, name, torch.nn.utils.fuse_conv_bn_eval(layer, following))
            setattr(module, next_name, torch.nn.Identity())
    for child in module.children():
        fold_batch_norms(child)


class Network(torch.nn.Module):  # type: ignore[misc,name-defined]
    """Takes its inputs by position, and returns its first output."""

    def __init__(self, model: Published, **options: str) -> None:
        super().__init__()
        self.inner = (getattr(import_module("transformers"), model.head).from_pretrained(
            model.source, **options) if model.head
            else import_module("timm").create_model(model.source, pretrained=True))
        if hasattr(self.inner, "pooler"):
            self.inner.pooler = None  # which the first output does not need
        fold_batch_norms(self.eval())

    def forward(self, *inputs: Any, **named: Any) -> Any:
        result = self.inner(*inputs, **named)
        return result if torch.is_tensor(result) else result[0]


def name_embeddings(graph: Any) -> None:
    lookup = next(node for node in graph.node
                  if node.op_type == "Gather" and "word_embeddings" in node.input[0])
    given, lookup.output[0] = lookup.output[0], EMBEDDINGS
    for node in graph.node:
        node.input[:] = [EMBEDDINGS if name == given else name for name in node.input]


def pair_weights(network: Network, graph: Any) -> dict[str, tuple[str, bool]]:
    """For each of the file's weights, the parameter, and whether the exporter transposed it."""
    by_content = {(parameter.T if transposed else parameter).detach().numpy().tobytes():
                  (name, transposed) for name, parameter in network.named_parameters()
                  for transposed in [True, False][parameter.dim() != 2:]}
    to_array = import_module("onnx").numpy_helper.to_array
    return {weight.name: pair for weight in graph.initializer
            if (pair := by_content.get(to_array(weight).tobytes()))}


def export(model: Published, folder: Path) -> None:
    """With the older exporter and plain attention, which ONNX Runtime's optimiser knows."""
    onnx, path = import_module("onnx"), folder / "model.onnx"
    network = Network(model, **{"attn_implementation": "eager"} if model.heads else {})
    axes = {0: "batch", 1: "length"} if model.lengths else {0: "batch"}
    example = ((torch.arange(16).view(2, 8), torch.ones(2, 8, dtype=torch.int64).tril(6))
               if model.lengths else (torch.rand(2, 3, 224, 224),))
    torch.onnx.export(network, example, path, input_names=model.inputs, output_names=[OUTPUT],
                      dynamic_axes=dict.fromkeys(model.inputs, axes), opset_version=17,
                      dynamo=False)
    file = onnx.load(path)
    if model.lengths:
        name_embeddings(file.graph)
    onnx.save(file, path)
    (folder / "weights.json").write_text(json.dumps(pair_weights(network, file.graph)))
    if model.quantised:
        import_module("onnxruntime.quantization").quantize_dynamic(file, path)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    export(MODELS[sys.argv[1]], Path(sys.argv[2]))
