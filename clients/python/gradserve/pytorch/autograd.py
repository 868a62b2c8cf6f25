"""A served model as an operation of PyTorch's autograd.

Each derivative is that same operation on another Function, so it can be differentiated again. The
server keeps nothing between requests: a backward pass sends the inputs again.
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from ..derivatives import Function
from ..tensors import Spec, Tensor, is_torch, tensor_of

Evaluate = Callable[[Function, Mapping[str, Any]], list[Tensor]]
Tensors = tuple[torch.Tensor, ...]


@dataclass(frozen=True)
class Call:
    evaluate: Evaluate
    function: Function  # its inputs are the operation's tensors
    constants: Mapping[str, Any]

    def derivative(self, function: Function, *tensors: torch.Tensor) -> Tensors:
        call = replace(self, function=function)
        batched = list(map(torch._C._functorch.is_legacy_batchedtensor, tensors))
        if not any(batched):
            return tuple(Served.apply(call, *tensors))
        # vectorize=True uses an older vmap than torch.func's, which has no public hook.
        torch._C._vmapmode_increment_nesting()
        level = torch._C._vmapmode_decrement_nesting()
        plain = [torch._remove_batch_dim(tensor, level, 1, 0) if has_batch else tensor
                 for tensor, has_batch in zip(tensors, batched)]
        stacks = each_slice(call, plain, [0 if has_batch else None for has_batch in batched])
        return tuple(torch._add_batch_dim(stack, 0, level) for stack in stacks)


def each_slice(call: Call, tensors: Sequence[torch.Tensor], axes: Sequence[int | None]) -> Tensors:
    """A request for each slice. One batch would be wrong for a model whose examples mix."""
    count = next(tensor.shape[axis] for tensor, axis in zip(tensors, axes) if axis is not None)
    slices = [Served.apply(call, *(tensor if axis is None else tensor.select(axis, index)
                                   for tensor, axis in zip(tensors, axes)))
              for index in range(count)]
    return tuple(map(torch.stack, zip(*slices)))


def is_differentiable(tensor: torch.Tensor) -> bool:
    """Complex numbers count, so that the server refuses them rather than their path being cut."""
    return bool(tensor.is_floating_point() or tensor.is_complex())


def present(names: Sequence[str], tensors: Sequence[Any]) -> dict[str, torch.Tensor]:
    return {name: tensor for name, tensor in zip(names, tensors) if tensor is not None}


def placed(names: Sequence[str], chosen: Sequence[str], results: Tensors) -> Any:
    """The results in the places of the chosen names, and None elsewhere."""
    by_name = dict(zip(chosen, results))
    return tuple(map(by_name.get, names))


class Served(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(call: Call, *tensors: torch.Tensor) -> Tensors:
        inputs = {**call.constants, **dict(zip(call.function.inputs, map(tensor_of, tensors)))}
        return tuple(torch.from_numpy(output.elements()).view(getattr(torch, output.dtype))
                     for output in call.evaluate(call.function, inputs))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensors) -> None:
        ctx.call, *tensors = inputs
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors)
        ctx.set_materialize_grads(False)  # so an unused output costs nothing, and adds no NaN
        ctx.mark_non_differentiable(*(y for y in output if not is_differentiable(y)))
        ctx.differentiable = [name for name, y in zip(ctx.call.function.outputs, output)
                              if is_differentiable(y)]

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor | None) -> Any:
        function = ctx.call.function
        dys = present(function.outputs, cotangents)
        wrt = [name for name, needed in zip(function.inputs, ctx.needs_input_grad[1:]) if needed]
        slopes = ctx.call.derivative(function.pullback(list(dys), wrt), *ctx.saved_tensors,
                                     *dys.values()) if dys and wrt else ()
        return None, *placed(function.inputs, wrt, slopes)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: torch.Tensor | None) -> Any:
        function, of = ctx.call.function, ctx.differentiable
        dxs = present(function.inputs, tangents)
        changes = ctx.call.derivative(function.pushforward(of, list(dxs)), *ctx.saved_tensors,
                                      *dxs.values()) if of else ()
        return placed(function.outputs, of, changes)

    @staticmethod
    def vmap(info: Any, axes: Sequence[int | None], call: Call, *tensors: torch.Tensor) -> Any:
        return each_slice(call, tensors, axes[1:]), 0


def call(evaluate: Evaluate, function: Function, inputs: Mapping[str, Any],
         declared: Mapping[str, Spec]) -> Tensors:
    """The outputs lie on the device of the first tensor."""
    tensors = {name: value for name, value in inputs.items() if is_torch(value)}
    device = next(iter(tensors.values())).device
    for name, tensor in tensors.items():
        converts = name in declared and declared[name].is_float and tensor.is_floating_point()
        tensors[name] = tensor.to("cpu", getattr(torch, declared[name].dtype) if converts else None)
    # An array may change before the backward pass, and unlike with a tensor nothing would notice.
    constants = {name: copy.deepcopy(inputs[name]) for name in inputs if name not in tensors}
    outputs = Served.apply(Call(evaluate, replace(function, inputs=tuple(tensors)), constants),
                           *tensors.values())
    return tuple(output.to(device) for output in outputs)


class Layer(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Callable[..., Any]) -> None:
        super().__init__()
        self.model = model

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        return self.model(*arguments, **keywords)

    def extra_repr(self) -> str:
        return repr(self.model)
