"""What is asked about each case: nodes to add to its graph, and JAX's way to the same tensors.

Gradients and Hessians are those of one number, the sum of the outputs under random weights.
"""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from tests.jax.case import Case, node
from tests.onnx.client import Array, Arrays, Json, encoded

# Jacobians and Hessians are by the smallest inputs, up to this many numbers in all.
MOST_COLUMNS = 32


@dataclass
class Question:
    request: Json
    answer: Callable[[], Arrays]  # JAX's tensor for each of the request's outputs


class Questions:
    def __init__(self, case: Case):
        self.case = case
        random = np.random.default_rng(0)
        shapes = dict(zip(case.outputs, jax.eval_shape(case.function, case.inputs)))
        self.wrt = {name: x for name, x in case.inputs.items() if x.dtype == np.float64}
        self.weights = {name: np.asarray(random.uniform(0.5, 1.5, y.shape))
                        for name, y in shapes.items() if y.dtype == np.float64}
        self.directions = {name: np.asarray(random.normal(size=x.shape))
                           for name, x in self.wrt.items()}
        self.smallest: Arrays = {}
        for name, x in sorted(self.wrt.items(), key=lambda item: int(item[1].size)):
            if x.size + sum(taken.size for taken in self.smallest.values()) <= MOST_COLUMNS:
                self.smallest[name] = x

    def floats(self, changed: Arrays) -> Arrays:
        found = dict(zip(self.case.outputs, self.case.function({**self.case.inputs, **changed})))
        return {name: found[name] for name in self.weights}

    def loss(self, changed: Arrays) -> Array:
        return sum(jnp.sum(y * self.weights[name]) for name, y in self.floats(changed).items())

    def gradient_nodes(self, wrt: Arrays) -> list[Json]:
        nodes = []
        for i, name in enumerate(self.weights):
            nodes += [node(f"terms{i}", "Mul", [name, f"weight{i}"]),
                      node(f"total{i}", "Sum", [f"terms{i}"])]
        return [*nodes, node("loss", "AddN", [total["name"] for total in nodes[1::2]]),
                node("gradient", "Grad", {"of": "loss", "wrt": list(wrt)})]

    def jvp_node(self, name: str, of: str) -> Json:
        return node(name, "Jvp", {"of": of, "wrt": list(self.wrt),
                                  "dx": [f"d_{name}" for name in self.wrt]})

    def question(self, nodes: list[Json], outputs: list[str],
                 function: Callable[[Arrays], list[Array]], at: Arrays) -> Question:
        inputs = {**self.case.inputs,
                  **{f"weight{i}": w for i, w in enumerate(self.weights.values())},
                  **{f"d_{name}": dx for name, dx in self.directions.items()}}
        request = {"defaultFloat": "float64", "encoding": "b64", "outputs": outputs,
                   "nodes": self.case.nodes + nodes,
                   "inputs": {name: encoded(x) for name, x in inputs.items()}}
        return Question(request, lambda: dict(zip(outputs, map(np.asarray, jax.jit(function)(at)))))

    def values(self) -> Question | None:
        return self.question([], self.case.outputs, lambda x: list(self.case.function(x)),
                             self.case.inputs)

    def gradient(self) -> Question | None:
        def function(x: Arrays) -> list[Array]:
            loss, gradient = jax.value_and_grad(self.loss)(x)
            return [loss, *(gradient[name] for name in self.wrt)]

        outputs = ["loss", *(f"gradient:{i}" for i in range(len(self.wrt)))]
        return self.question(self.gradient_nodes(self.wrt), outputs, function, self.wrt)

    def jvp(self) -> Question | None:
        def function(x: Arrays) -> list[Array]:
            tangents = jax.jvp(self.floats, [x], [self.directions])[1]
            return [tangents[name] for name in self.weights]

        nodes = [self.jvp_node(f"jvp{i}", name) for i, name in enumerate(self.weights)]
        return self.question(nodes, [made["name"] for made in nodes], function, self.wrt)

    def jacobian(self) -> Question | None:
        of = min(self.weights, key=lambda name: int(self.weights[name].size))
        wrt = self.wrt if self.weights[of].size <= MOST_COLUMNS else self.smallest

        def function(x: Arrays) -> list[Array]:
            differentiate = jax.jacrev if self.weights[of].size <= MOST_COLUMNS else jax.jacfwd
            blocks = differentiate(lambda changed: self.floats(changed)[of])(x)
            return [blocks[name] for name in wrt]

        nodes = [node("jacobian", "Jacobian", {"of": of, "wrt": list(wrt)})]
        outputs = [f"jacobian:{i}" for i in range(len(wrt))]
        return self.question(nodes, outputs, function, wrt) if wrt else None

    def hessian(self) -> Question | None:
        wrt = self.smallest
        rows = list(wrt)[-2:]  # each is a pass of its own on the server

        def function(x: Arrays) -> list[Array]:
            blocks = jax.hessian(self.loss)(x)
            return [blocks[row][column] for row in rows for column in wrt]

        nodes = [node(f"hessian_{row}", "Jacobian",
                      {"of": f"gradient:{list(wrt).index(row)}", "wrt": list(wrt)}) for row in rows]
        outputs = [f"hessian_{row}:{i}" for row in rows for i in range(len(wrt))]
        nodes = self.gradient_nodes(wrt) + nodes
        return self.question(nodes, outputs, function, wrt) if wrt else None

    def hessian_vector(self) -> Question | None:
        """This one reaches the inputs that are too large for a whole Hessian."""
        largest = max(self.wrt, key=lambda name: int(self.wrt[name].size))

        def function(x: Arrays) -> list[Array]:
            return [jax.jvp(jax.grad(self.loss), [x], [self.directions])[1][largest]]

        nodes = [*self.gradient_nodes({largest: None}), self.jvp_node("product", "gradient")]
        return self.question(nodes, ["product"], function, self.wrt)


KINDS = ["values", "gradient", "jvp", "jacobian", "hessian", "hessian_vector"]


def questions(case: Case, kinds: list[str]) -> dict[str, Question]:
    asker = Questions(case)
    possible = kinds if asker.wrt and asker.weights else [k for k in kinds if k == "values"]
    return {kind: question for kind in possible if (question := getattr(asker, kind)())}
