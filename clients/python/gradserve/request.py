"""A request from a call's keywords, and a result from its reply."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

from .tensors import Array, Json, Spec, Tensor, input_of

Nodes = str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]]

RUN_FIELDS = {"outputs", "gradients", "iterate", "defaultFloat", "dryRun", "profile", "timeoutMs"}


class Result(dict[str, Array]):
    """The outputs by name. The reply's other members are attributes, empty unless asked for."""

    def __init__(self, reply: Json) -> None:
        super().__init__(arrays_of(reply["outputs"]))
        self.gradients = arrays_of(reply.get("gradients", {}))
        self.trace = arrays_of(reply.get("trace", {}))
        self.steps: int | None = reply.get("steps")
        self.plan: Json | None = reply.get("plan")
        self.profile: Json | None = reply.get("profile")


def arrays_of(tensors: Json) -> dict[str, Any]:
    """A dry run has no values, and gives a Spec for each."""
    return {name: tensor.numpy() if isinstance(tensor, Tensor)
            else Spec(tuple(tensor["shape"]), tensor["dtype"], name)
            for name, tensor in tensors.items()}


@lru_cache(maxsize=1024)
def field_name(keyword: str) -> str:
    """timeout_ms is timeoutMs."""
    return re.sub(r"_([a-z])", lambda match: match[1].upper(), keyword)


def node_list(nodes: Nodes) -> list[Any]:
    return [nodes] if isinstance(nodes, (str, Mapping)) else list(nodes)


def merged(first: Mapping[str, Any], second: Mapping[str, Any]) -> Json:
    if twice := first.keys() & second.keys():
        raise TypeError(f"{', '.join(sorted(twice))} is given twice")
    return {**first, **second}


def split(keywords: Mapping[str, Any], fields: Collection[str]) -> tuple[Json, Json]:
    """Return the fields, in the server's spelling, and the other keywords."""
    return ({field_name(key): value for key, value in keywords.items()
             if field_name(key) in fields and value is not None},
            {key: value for key, value in keywords.items() if field_name(key) not in fields})


def request_of(nodes: Nodes, inputs: Mapping[str, Any], fields: Json,
               declared: Mapping[str, Spec] | None = None) -> Json:
    """Beside a float64 input Python's numbers are float64, so that they lose no digits.

    `declared` has a model's inputs, whose dtypes count in place of their values'.
    """
    entries = {name: input_of(name, value) for name, value in inputs.items()}
    request = {"inputs": entries, "nodes": node_list(nodes), **fields}
    if any(dtype_of(entry) == "float64" for entry in {**entries, **(declared or {})}.values()):
        request.setdefault("defaultFloat", "float64")
    return request


def dtype_of(entry: Any) -> Any:
    return entry.get("dtype") if isinstance(entry, dict) else getattr(entry, "dtype", None)
