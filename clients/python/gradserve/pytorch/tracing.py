"""Tracing a module with torch.export, so that an axis is free only if any size is right for it."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any
from unittest.mock import patch

import torch

from .flat import Flat, Tensors

Axes = Mapping[str, Sequence[int]]
Free = Sequence[int] | Axes
LARGEST_BATCH = 1 << 15  # CUDA's kernels set bounds above this, which say nothing of the module


def free_axes(example: Tensors, free: Free | None) -> dict[str, list[int]]:
    """By default the first axis, of the first input and of others as long as that."""
    if free is None:
        batch = next((x.shape[:1] for x in example.values() if x.dim()), None)
        return {name: [0] if x.shape[:1] == batch else [] for name, x in example.items()}
    if not isinstance(free, Mapping):
        rank = max(x.dim() for x in example.values())
        free = {name: [axis for axis in free if x.dim() == rank or -x.dim() <= axis < x.dim()]
                for name, x in example.items()}
    for name, axes in free.items():
        if name not in example:
            raise ValueError(f"free names {name}, but the inputs are {', '.join(example)}")
        if not all(-example[name].dim() <= axis < example[name].dim() for axis in axes):
            raise ValueError(f"free has the axes {list(axes)}, but {name} has "
                             f"{example[name].dim()}")
    return {name: [axis % x.dim() for axis in free.get(name, ())] for name, x in example.items()}


def widened(x: torch.Tensor, axes: Sequence[int]) -> torch.Tensor:
    """A copy without free axes of size 1, which the exporter would take as fixed."""
    sizes = [2 if axis in axes and size == 1 else size for axis, size in enumerate(x.shape)]
    return x.detach().expand(sizes).clone(memory_format=torch.contiguous_format)


def input_shapes(program: Any) -> list[Any]:
    inputs = program.graph_signature.user_inputs
    return [node.meta["val"].shape for node in program.graph.nodes if node.name in inputs]


def fixed_axes(program: Any, axes: Axes) -> list[tuple[str, int]]:
    return [(name, axis) for shape, (name, free) in zip(input_shapes(program), axes.items())
            for axis in free if str(shape[axis]).isdigit()]


def symbolic_len(value: Any, plain_len: Callable[[Any], int] = len) -> Any:
    return value.shape[0] if torch.is_tensor(value) and value.dim() else plain_len(value)


def trace(flat: Flat, axes: Axes) -> Any:
    """Given the module itself, torch.onnx.export would leave an axis free although the graph holds
    for one size only, and the server would answer wrongly for the others."""
    def attempt() -> Any:
        shapes = tuple(dict.fromkeys(free, torch.export.Dim.AUTO) for free in axes.values())
        example = tuple(widened(x, axes[name]) for name, x in flat.example.items())
        return torch.export.export(flat, example, dynamic_shapes=(shapes,), strict=False)

    program = attempt()
    if fixed_axes(program, axes):
        # The usual cause is len(x), which Python turns into a plain int. If the second attempt
        # fails, the first program is still right for its sizes.
        with patch("builtins.len", symbolic_len), suppress(Exception):
            program = attempt()
    return program


def program_of(flat: Flat, free: Free | None) -> Any:
    """An axis that the module fixes is an error if it was asked for, and else keeps its size."""
    axes = free_axes(flat.example, free)
    try:
        program = trace(flat, axes)
        fixed = fixed_axes(program, axes)
    except Exception:
        if free is not None or all(x.shape[:1] != (1,) for x in flat.example.values()):
            raise
        # The module may work only for the example's batch of one.
        fixed = [(name, axis) for name in axes for axis in axes[name]]
    if fixed:
        name, axis = max(fixed, key=lambda place: len(flat.example[place[0]].shape))
        complaint = f"the module fixes the size of axis {axis} of {name}"
        if free is not None:
            raise ValueError(complaint)
        program = trace(flat, {name: [axis for axis in axes[name] if (name, axis) not in fixed]
                               for name in axes})
        if flat.example[name].dim() > 1:  # the axis of a lone vector is seldom a batch
            warnings.warn(f"{complaint}, so there is no free batch", stacklevel=4)
    return program


def check_batch(program: Any) -> None:
    """Other axes have bounds for harmless reasons, such as the length of a table of positions."""
    batches = {str(shape[0]) for shape in input_shapes(program) if len(shape) > 1}
    for size, bounds in program.range_constraints.items():
        if str(size) in batches and (bounds.lower > 2 or bounds.upper < LARGEST_BATCH):
            warnings.warn(f"the module branches on the batch size, and the model is known to be "
                          f"right only from {bounds.lower} to {bounds.upper}", stacklevel=4)


def check_gradients(program: Any) -> None:
    inputs = program.graph_signature.user_inputs
    varying: set[Any] = set()
    for node in program.graph.nodes:
        value = node.meta.get("val")
        if node.name not in inputs and varying.isdisjoint(node.all_input_nodes):
            continue
        if isinstance(value, (tuple, list)) or torch.is_tensor(value) and value.is_floating_point():
            varying.add(node)
            if "detach" in str(node.target) or "set_grad_enabled" in str(node.target):
                warnings.warn("ONNX has no record of detach() and no_grad(), so the server's "
                              "gradients will pass through them", stacklevel=4)
                return
