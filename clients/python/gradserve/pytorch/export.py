"""A PyTorch module as an ONNX file, with the module's own names for inputs, outputs and weights."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from onnxscript import ir
from torch.export import _patches

from ..onnx_file import labels_in
from .flat import OWNER, Flat, bind
from .tracing import Free, check_batch, check_gradients, program_of


@contextmanager
def evaluating(module: torch.nn.Module) -> Iterator[None]:
    modes = {part: part.training for part in module.modules()}
    try:
        module.eval()
        yield
    finally:
        for part, training in modes.items():
            part.training = training


def restore_doubles(graph: Any) -> None:
    """The exporter writes the 0.1 of `0.1 * x` in float32, and casts that if x is float64."""
    for cast in [node for node in graph if node.op_type in ("Cast", "CastLike")]:
        source, call = cast.inputs[0].producer(), cast.meta.get("node")
        target = cast.inputs[1].dtype if len(cast.inputs) > 1 else cast.attributes["to"].value
        if not (source and source.op_type == "Constant" and call and target == ir.DataType.DOUBLE):
            continue
        (attribute,) = source.attributes.values()
        rounded = np.asarray(attribute.value)
        with np.errstate(over="ignore"):
            meant = {number for number in (*call.args, *call.kwargs.values())
                     if isinstance(number, float) and np.array_equal(np.float32(number), rounded)}
        if len(meant) == 1:
            exact = ir.node("Constant", [], {"value": ir.tensor(np.array(meant.pop()))})
            graph.insert_before(cast, exact)
            cast.replace_input_with(0, exact.outputs[0])


def restore_names(graph: Any, output_names: Sequence[str]) -> None:
    values = {value.name: value for node in graph for value in (*node.inputs, *node.outputs)
              if value}
    for output, name in zip(graph.outputs, output_names, strict=True):
        if name in values and values[name] not in graph.outputs:
            values[name].name = f"{name}/inner"
        output.name = name
    taken = {*values, *output_names, *(value.name for value in graph.inputs)}
    for weight in list(graph.initializers.values()):
        if (name := weight.name.removeprefix(f"{OWNER}.")) not in taken:
            weight.name = name


def save(module: Any, example: tuple[Any, ...], keywords: Mapping[str, Any], file: Path) -> None:
    """The weights go to a second file beside it, as no protobuf message may pass 2 GiB."""
    keywords = dict(keywords)
    free: Free | None = keywords.pop("free", None)
    if "example" in keywords and not example:
        example = (keywords.pop("example"),)
    if not example and not keywords:
        raise TypeError("a module needs an example of its inputs: put(name, module, example)")
    flat = Flat(module, bind(module, example, keywords))
    if not flat.example:
        raise TypeError("the example has no tensor")
    # PyTorch's other forms of LSTM and GRU are unrolled for the example's length.
    with (evaluating(flat), _patches.register_lstm_while_loop_decomposition(),
          _patches.register_gru_while_loop_decomposition()):
        program = program_of(flat, free)
        check_batch(program)
        check_gradients(program)
        onnx = torch.onnx.export(program, input_names=list(flat.example), dynamo=True,
                                 optimize=False, verbose=False)
    restore_doubles(onnx.model.graph)
    onnx.optimize()
    restore_names(onnx.model.graph, flat.output_names())
    onnx.save(file, external_data=True)


def labels_of(module: Any) -> list[str]:
    """Those of a Hugging Face model."""
    return labels_in(getattr(getattr(module, "config", None), "id2label", None))
