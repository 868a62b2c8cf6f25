"""Asks the server for a function's derivatives, each of which is again such a function.

For y = f(x), where f may be a stored model,

    pullback     adds the input dy, and the nodes of grad(sum(y * dy), x)
    pushforward  adds the input dx, and the node jvp(y, x, dx)

Neither looks at the nodes that are there, so they compose to any order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .tensors import Json


def node(name: str, op: str, *inputs: Any) -> Json:
    return {"name": name, "op": op, "inputs": inputs}


@dataclass(frozen=True)
class Function:
    nodes: tuple[Any, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    def names(self, role: str, count: int) -> list[str]:
        """New names. They depend on nothing else, so the server finds its plan again."""
        return [f"gradserve/{len(self.nodes)}/{role}{number}" for number in range(count)]

    def pullback(self, of: Sequence[str], wrt: Sequence[str]) -> "Function":
        """It takes a further input for each of `of`, and has an output for each of `wrt`."""
        dys, products, sums = (self.names(role, len(of)) for role in ("dy", "product", "sum"))
        total, grad = self.names("pullback", 2)
        # Through one scalar, all outputs share one backward pass.
        nodes = [*(node(name, "Mul", y, dy) for name, y, dy in zip(products, of, dys)),
                 *(node(name, "Sum", product) for name, product in zip(sums, products)),
                 node(total, "AddN", *sums), node(grad, "Grad", total, wrt)]
        return Function((*self.nodes, *nodes), (*self.inputs, *dys),
                        tuple(f"{grad}:{number}" for number in range(len(wrt))))

    def pushforward(self, of: Sequence[str], wrt: Sequence[str]) -> "Function":
        """It takes a further input for each of `wrt`, and has an output for each of `of`."""
        dxs, changes = self.names("dx", len(wrt)), self.names("pushforward", len(of))
        nodes = [node(name, "Jvp", y, wrt, dxs) for name, y in zip(changes, of)]
        return Function((*self.nodes, *nodes), (*self.inputs, *dxs), tuple(changes))
