"""Exports PyTorch models, and records what PyTorch makes of some inputs (see records.py)."""

import argparse
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import onnx
import torch

from tests.onnx.architectures import ARCHITECTURES, SEEDED, Architecture, Module, Tensor, Tensors
from tests.onnx.client import Arrays
from tests.onnx.records import SIZES, save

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


def export(model: Module, inputs: Tensors, axes: dict[int, str], dynamo: bool, path: Path) -> None:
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


@contextmanager
def as_exported() -> Iterator[None]:
    """ONNX has nothing that stops a gradient, as detach() does, and roi_align() for its boxes."""
    in_python = sys.modules["torchvision.ops.roi_align"]._roi_align.__wrapped__
    with (patch.object(torch.Tensor, "detach", lambda x: x),
          patch.object(torch.ops.torchvision, "roi_align", in_python)):
        yield


def mend_batch_norm(layer: Module, _: Any, y: Tensor) -> None:
    """At a batch of one, PyTorch 2.16 gives a wrong gradient here if the cotangent is a transposed
    view, as in XCiT. Its own finite differences show that."""
    if isinstance(layer, torch.nn.BatchNorm2d) and y.requires_grad:
        y.register_hook(lambda dy: dy.clone(memory_format=torch.contiguous_format))


def differentiate(model: Module, graph: Any, inputs: Tensors,
                  cotangents: Tensors | None = None) -> dict[str, Arrays]:
    """The sections of a record. The cotangents are random by default."""
    wrt = {name: (x.requires_grad_(), False) for name, x in inputs.items() if x.is_floating_point()}
    wrt |= match_weights(model, graph)
    with as_exported(), torch.nn.modules.module.register_module_forward_hook(mend_batch_norm):
        outputs = dict(zip([y.name for y in graph.output], model(*inputs.values()), strict=True))
    cotangents = cotangents or {name: torch.randn_like(y) for name, y in outputs.items()
                                if y.requires_grad}
    slopes = torch.autograd.grad([outputs[name] for name in cotangents],
                                 [x for x, _ in wrt.values()], list(cotangents.values()),
                                 allow_unused=True)
    gradients = {name: slope.T if transposed else slope
                 for (name, (_, transposed)), slope in zip(wrt.items(), slopes)
                 if slope is not None}
    sections = {"input": inputs, "output": outputs, "cotangent": cotangents, "gradient": gradients}
    return {section: {name: x.detach().numpy() for name, x in tensors.items()}
            for section, tensors in sections.items()}


def build(name: str) -> tuple[Module, Tensors]:
    """The same model each time, and an example of its inputs."""
    torch.manual_seed(0)
    architecture = ARCHITECTURES[name]
    example = architecture.draw(*SIZES[0])
    model = Positional(architecture.build(), list(example)).eval()
    if name in SEEDED:
        settle_statistics(model, architecture)
    return model, example


def make_case(name: str, dynamo: bool, folder: Path) -> None:
    architecture = ARCHITECTURES[name]
    model, example = build(name)
    export(model, example, architecture.free, dynamo, folder / "model.onnx")
    graph = onnx.load(folder / "model.onnx").graph
    for batch, length in SIZES:
        save(folder / f"{batch}x{length}.npz",
             differentiate(model, graph, architecture.draw(batch, length)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets the cases that it lacks")
    parser.add_argument("names", nargs="*", default=list(ARCHITECTURES))
    options = parser.parse_args()
    for name in options.names:
        for exporter in ARCHITECTURES[name].exporters:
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
