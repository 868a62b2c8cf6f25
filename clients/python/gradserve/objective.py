"""A scalar of a graph as a function of one vector, in the form that scipy.optimize takes."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .derivatives import Function
from .request import Nodes, Result, merged, node_list
from .tensors import Array, Spec

Vector = NDArray[np.float64]
Wrt = str | Mapping[str, Sequence[int]]


def fitted(x: Array, shape: Sequence[int] | None) -> Array:
    """x in a declared shape. SciPy's flat vector fills the last free axis."""
    if shape is None or x.ndim == len(shape):
        return x
    last_free = max((axis for axis, size in enumerate(shape) if size < 0), default=0)
    return x.reshape([1 if size < 0 and axis < last_free else size
                      for axis, size in enumerate(shape)])


def joined(parts: Sequence[Array], like: ArrayLike) -> Vector:
    flat = np.concatenate([part.ravel() for part in parts], dtype=np.float64)
    return flat.reshape(np.shape(like))


class Objective:
    """Made by Client.objective() and Model.objective()."""

    def __init__(self, run: Callable[..., Result], nodes: Nodes, of: str | None, wrt: Wrt,
                 keywords: Mapping[str, Any], declared: Mapping[str, Spec]) -> None:
        self._run, self._nodes, self._of, self._wrt = run, tuple(node_list(nodes)), of, wrt
        self._keywords, self._declared = dict(keywords), declared
        self._inputs: Mapping[str, Any] = self._keywords.pop("inputs", None) or {}
        self._checked: dict[object, str] = {}

    def split(self, x: ArrayLike) -> dict[str, Array]:
        """The arrays that a vector stands for, by name."""
        vector = np.asarray(x)
        vector = vector if vector.dtype.kind == "f" else vector.astype(np.float64)
        if isinstance(self._wrt, str):
            parts = {self._wrt: fitted(vector, self._declared.get(self._wrt, Spec(None)).shape)}
        else:
            ends = np.cumsum([math.prod(shape) for shape in self._wrt.values()])
            if vector.size != ends[-1]:
                raise ValueError(f"x has {vector.size} elements, but wrt has {ends[-1]}")
            parts = {name: part.reshape(shape) for (name, shape), part
                     in zip(self._wrt.items(), np.split(vector.ravel(), ends[:-1]))}
        return parts

    def value_and_grad(self, x: ArrayLike) -> tuple[float, Vector]:
        """For minimize(fun, x0, jac=True)."""
        parts = self.split(x)
        of = self._scalar(parts)
        result = self._ask(self._nodes, parts, outputs=[of],
                           gradients={"of": of, "wrt": list(parts)})
        return result[of].item(), joined([result.gradients[name] for name in parts], x)

    def hessp(self, x: ArrayLike, p: ArrayLike) -> Vector:
        """The Hessian at x times p, for minimize(..., hessp=hessp)."""
        parts = self.split(x)
        of, wrt = self._scalar(parts), list(parts)
        gradient = Function(self._nodes, (), ()).pullback([of], wrt)
        product = gradient.pushforward(gradient.outputs, wrt)
        dy, *dxs = product.inputs
        directions = self.split(np.reshape(p, np.shape(x))).values()
        one = np.ones((), np.float32)
        result = self._ask(product.nodes, {**parts, dy: one, **dict(zip(dxs, directions))},
                           outputs=product.outputs)
        return joined([result[name] for name in product.outputs], x)

    def _ask(self, nodes: Nodes, inputs: Mapping[str, Any], **fields: Any) -> Result:
        return self._run(nodes, merged(self._inputs, inputs), **fields, **self._keywords)

    def _scalar(self, parts: Mapping[str, Array]) -> str:
        """The name of the value. A dry run finds it, and checks it once for each set of shapes."""
        shapes = tuple(part.shape for part in parts.values())
        if shapes not in self._checked:
            outputs = self._ask(self._nodes, parts, outputs=self._of, dryRun=True)
            name, spec = next(iter(outputs.items()))
            if math.prod(spec.shape) != 1:
                raise ValueError(f"an objective is one number, but {name} has shape {spec.shape}")
            self._checked[shapes] = name
        return self._checked[shapes]
