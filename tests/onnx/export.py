"""Exports PyTorch models, and records what PyTorch makes of some inputs.

Each exporter gets a folder NAME.EXPORTER with the model and a file SIZE.npz for each size. Its keys
are "input/NAME", "output/NAME", "cotangent/NAME" and "gradient/NAME".
"""

import argparse
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from tests.onnx.architectures import PUBLISHED, SEEDED, Architecture, Module, Tensor, Tensors

SIZES = [(2, 11), (1, 7), (3, 33)]  # batch and length; the first is the exporter's example
WEIGHTS_CHECKED = 4
LARGEST_WEIGHT_CHECKED = 1 << 20


def leaves(result: Any) -> list[Tensor]:
    if isinstance(result, dict | tuple | list):
        parts = result.values() if isinstance(result, dict) else result
        return [leaf for part in parts for leaf in leaves(part)]
    return [result] if torch.is_tensor(result) else []


class Positional(torch.nn.Module):  # type: ignore[misc]
    """Takes and returns plain tuples, as both exporters like."""

    def __init__(self, model: Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        named = len(inputs) > 1
        return tuple(leaves(self.model(**dict(zip(self.names, inputs))) if named
                            else self.model(*inputs)))


def settle_statistics(model: Module, architecture: Architecture) -> None:
    """With their initial statistics, the values in deep seeded networks fade to nothing."""
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.train().momentum = 1
    with torch.no_grad():
        model(*architecture.draw(32, SIZES[0][1]).values())
    model.eval()


def export(model: Module, inputs: Tensors, free_length: bool, dynamo: bool, path: Path) -> None:
    axes = {0: "batch", 1: "length"} if free_length else {0: "batch"}
    free: Any = ({"dynamic_shapes": (tuple(axes for _ in inputs),)} if dynamo
                 else {"dynamic_axes": {name: axes for name in inputs}})
    torch.onnx.export(model, tuple(inputs.values()), path, input_names=list(inputs), dynamo=dynamo,
                      verbose=False, **free)


def match_weights(model: Module, graph: Any) -> dict[str, tuple[Tensor, bool]]:
    """Some initialisers with their parameters, and whether the exporter transposed them."""
    by_content: dict[bytes, list[tuple[Tensor, bool]]] = {}
    for parameter in model.parameters():
        if parameter.requires_grad and 1 < parameter.numel() <= LARGEST_WEIGHT_CHECKED:
            for transposed in [False, True][:1 + (parameter.dim() == 2)]:
                value = (parameter.T if transposed else parameter).detach().numpy()
                by_content.setdefault(value.tobytes(), []).append((parameter, transposed))
    found = [(weight.name, same[0]) for weight in graph.initializer
             if len(same := by_content.get(onnx.numpy_helper.to_array(weight).tobytes(), [])) == 1
             and same[0][0].dim() == len(weight.dims) and not weight.name.endswith("bias")]
    # An exporter may copy a shared parameter for each use, which splits its gradient.
    copies = Counter(id(parameter) for _, (parameter, _) in found)
    found = [entry for entry in found if copies[id(entry[1][0])] == 1]
    return dict(found[::max(len(found) // WEIGHTS_CHECKED, 1)])


def record(model: Module, inputs: Tensors, names: list[str],
           weights: dict[str, tuple[Tensor, bool]], path: Path) -> None:
    wrt = {name: (x.requires_grad_(), False) for name, x in inputs.items() if x.is_floating_point()}
    wrt |= weights
    outputs = dict(zip(names, model(*inputs.values()), strict=True))
    cotangents = {name: torch.randn_like(y) for name, y in outputs.items() if y.requires_grad}
    slopes = torch.autograd.grad([outputs[name] for name in cotangents],
                                 [x for x, _ in wrt.values()], list(cotangents.values()),
                                 allow_unused=True)
    gradients = {name: slope.T if transposed else slope
                 for (name, (_, transposed)), slope in zip(wrt.items(), slopes)
                 if slope is not None}
    sections = {"input": inputs, "output": outputs, "cotangent": cotangents, "gradient": gradients}
    np.savez(path, **{f"{section}/{name}": x.detach().numpy()
                      for section, tensors in sections.items() for name, x in tensors.items()})


def make_case(name: str, dynamo: bool, folder: Path) -> None:
    torch.manual_seed(0)
    architecture = (PUBLISHED | SEEDED)[name]
    example = architecture.draw(*SIZES[0])
    model = Positional(architecture.build(), list(example)).eval()
    if name in SEEDED:
        settle_statistics(model, architecture)
    export(model, example, architecture.free_length, dynamo, folder / "model.onnx")
    graph = onnx.load(folder / "model.onnx").graph
    weights = match_weights(model, graph)
    for batch, length in SIZES:
        record(model, architecture.draw(batch, length), [y.name for y in graph.output], weights,
               folder / f"{batch}x{length}.npz")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets the cases that it lacks")
    parser.add_argument("names", nargs="*", default=[*SEEDED, *PUBLISHED])
    options = parser.parse_args()
    for name in options.names:
        for exporter in ("torchscript", "dynamo"):
            folder, draft = options.folder / f"{name}.{exporter}", options.folder / ".draft"
            if folder.exists():
                continue
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            try:
                make_case(name, exporter == "dynamo", draft)
                draft.rename(folder)
            except Exception as error:  # an exporter fails in ways of its own
                print(f"PyTorch cannot export {folder.name}: {str(error)[:200]}", flush=True)


if __name__ == "__main__":
    main()
