"""What a family gives the harness: a graph for the server, and the same function for JAX."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax

from tests.onnx.client import Array, Arrays, Json

jax.config.update("jax_enable_x64", True)


@dataclass
class Case:
    """Derivatives are taken of every float output, by every float input."""

    name: str
    inputs: Arrays
    nodes: list[Json]
    outputs: list[str]
    function: Callable[[Arrays], Sequence[Array]]  # from the inputs to the outputs, in JAX
    # Whether each element's error counts against its own size, not the largest in its tensor.
    pointwise: bool = False


def node(name: str, op: str, inputs: Json, **attrs: Any) -> Json:
    return {"name": name, "op": op, "inputs": inputs, "attrs": attrs}


def op_case(name: str, op: str, inputs: Arrays, function: Callable[..., Any], results: int = 1,
            **attrs: Any) -> Case:
    """A case of one op. `function` takes its inputs in order, and gives its result or a tuple."""
    def outputs(given: Arrays) -> Sequence[Array]:
        found = function(*(given[key] for key in inputs))
        return [found] if results == 1 else list(found)

    return Case(name, inputs, [node("y", op, list(inputs), **attrs)],
                [f"y:{i}" for i in range(results)], outputs)
