"""A module and an example of its arguments, as a module of named tensors."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

Tensors = dict[str, torch.Tensor]
OWNER = "served"  # the attribute of Flat that starts the name of each weight


def mapped(change: Callable[[str, torch.Tensor], Any], value: Any, name: str = "") -> Any:
    """The value with each tensor in it changed. A tensor's name is the path that leads to it."""
    def part(key: object, member: Any) -> Any:
        return mapped(change, member, f"{name}_{key}" if name else str(key))

    if isinstance(value, np.ndarray):
        value = torch.from_numpy(np.array(value, value.dtype.type, order="C"))
    if torch.is_tensor(value):
        return change(name, value)
    if isinstance(value, Mapping):
        return {key: part(key, member) for key, member in value.items()}
    if hasattr(value, "_fields"):
        return type(value)(*map(part, value._fields, value))
    if isinstance(value, (tuple, list)):
        name = name or "output"
        members = [part(key, member) for key, member in enumerate(value)]
        return members if isinstance(value, list) else tuple(members)
    return value


def tensors_in(value: Any) -> Tensors:
    found: Tensors = {}

    def keep(name: str, tensor: torch.Tensor) -> None:
        if name in found:
            raise ValueError(f"two tensors would have the name {name}")
        found[name or "output"] = tensor

    mapped(keep, value)
    return found


def bind(module: Any, example: tuple[Any, ...], keywords: Mapping[str, Any]) -> Any:
    """A lone tuple is the arguments, and a lone mapping the keywords, if the module takes those."""
    signature = inspect.signature(getattr(module, "forward", module))
    if len(example) == 1:
        try:
            if isinstance(example[0], Mapping):
                return signature.bind(**example[0], **keywords)
            if isinstance(example[0], (tuple, list)):
                return signature.bind(*example[0], **keywords)
        except TypeError:
            pass
    return signature.bind(*example, **keywords)


class Flat(torch.nn.Module):  # type: ignore[misc]
    """Takes and returns plain tuples of tensors. Other arguments are constants."""

    def __init__(self, module: Any, bound: inspect.BoundArguments) -> None:
        super().__init__()
        setattr(self, OWNER, module)
        output_names: list[str] = []
        # **keywords go by their own names.
        prefixes = {name: "" if parameter.kind is parameter.VAR_KEYWORD else name
                    for name, parameter in bound.signature.parameters.items()}
        self.example = tensors_in({prefixes[key]: value for key, value in bound.arguments.items()})

        # In a closure, since the exporter undoes what a forward pass does to attributes.
        def call(tensors: Tensors) -> tuple[torch.Tensor, ...]:
            given = bound.signature.bind_partial()
            given.arguments.update({key: mapped(lambda name, _: tensors[name], value, prefixes[key])
                                    for key, value in bound.arguments.items()})
            outputs = tensors_in(module(*given.args, **given.kwargs))
            if not outputs:
                raise ValueError("the module returns no tensor")
            output_names[:] = [f"{name}_out" if name in tensors else name for name in outputs]
            # As copies, an output that is an input or another output has a name of its own.
            return tuple(output.clone() for output in outputs.values())

        self.call = call
        self.output_names: Callable[[], list[str]] = lambda: output_names

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return self.call(dict(zip(self.example, tensors)))
