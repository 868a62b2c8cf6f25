"""Seeded random loops.

A body is drawn from its results backwards: `value(shape)` picks a way to make a tensor of that
shape, and asks in turn for its operands. A carry moves by about 1 / steps of a bounded amount at
each step, so that a loop is never chaotic, and rounding errors stay far below the tolerance.
"""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tests.jax.case import Case, node
from tests.jax.translate import graph_case, names_in
from tests.onnx.client import Arrays, Json

Shape = tuple[int, ...]


@dataclass
class Body:
    """The nodes of one loop, or of the request, and what they can read."""

    nodes: list[Json] = field(default_factory=list)
    floats: dict[str, Shape] = field(default_factory=dict)
    counters: list[str] = field(default_factory=list)


class Drawing:
    def __init__(self, seed: int):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.large = self.chance(0.35)
        self.sizes = self.random.sample([8, 16, 24, 33, 64, 100] if self.large else range(1, 6), 2)
        self.inputs: Arrays = {}
        self.bodies = [Body()]
        self.named = 0
        self.loops_left, self.derivatives_left = 3, 2

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def name(self, prefix: str) -> str:
        self.named += 1
        return f"{prefix}{self.named}"

    def shape(self) -> Shape:
        rank = self.random.choice([1, 2, 2, 2] if self.large else [0, 1, 1, 2])
        return tuple(self.random.choices(self.sizes, k=rank))

    def input(self, shape: Shape, scale: float = 1) -> str:
        name = self.name("x")
        self.inputs[name] = np.asarray(self.numbers.uniform(-scale, scale, shape))
        self.bodies[0].floats[name] = shape
        return name

    def op(self, op: str, *inputs: Any, **attrs: Any) -> str:
        return self.add(node(self.name("n"), op, list(inputs), **attrs))

    def add(self, made: Json) -> str:
        self.bodies[-1].nodes.append(made)
        return str(made["name"])

    def value(self, shape: Shape, depth: int) -> str:
        if depth <= 0:
            return self.leaf(shape)
        ways = [self.unary, self.binary, self.binary, self.selection, self.product, self.reduction]
        ways += [self.product, self.stencil, self.rearranged] if shape else []
        ways += [self.by_components] * 2 if len(shape) == 1 and shape[0] < 6 else []
        ways += [self.looked_up] if self.bodies[-1].counters else []
        ways += [self.derivative] if self.derivatives_left else []
        ways += [self.inner_loop] if self.loops_left and len(self.bodies) < 4 else []
        name = self.random.choice(ways)(shape, depth - 1)
        self.bodies[-1].floats[name] = shape
        return name

    def leaf(self, shape: Shape) -> str:
        """Mostly a value of the innermost body, and else an outer one or a new input."""
        body = self.bodies[-1] if self.chance(0.75) else self.random.choice(self.bodies)
        if fitting := [name for name, has in body.floats.items() if has == shape]:
            return self.random.choice(fitting)
        if not body.floats or self.chance(0.3):
            return self.input(shape)
        mean = self.op("Mean", self.random.choice(list(body.floats)))
        return self.op("Add", mean, self.input(shape))

    def unary(self, shape: Shape, depth: int) -> str:
        ops = ["Tanh", "Sin", "Cos", "Sigmoid", "Softplus", "Square", "Neg", "StopGradient"]
        ops += ["Softmax"] if shape else []
        return self.op(self.random.choice(ops), self.value(shape, depth))

    def binary(self, shape: Shape, depth: int) -> str:
        a = self.value(shape, depth)
        b = self.value(self.random.choice([shape, shape, shape[1:], ()]), depth)
        if self.chance(0.15):
            return self.op("Div", a, self.op("Exp", self.op("Sin", b)))
        return self.op(self.random.choice(["Add", "Sub", "Mul", "Mul"]), a, b)

    def selection(self, shape: Shape, depth: int) -> str:
        a = self.value(shape, depth)
        if self.chance(0.5):
            return self.op("Maximum", a, -0.1)
        return self.op("Select", self.op("Greater", self.leaf(shape), 0.1), a, self.leaf(shape))

    def product(self, shape: Shape, depth: int) -> str:
        terms = self.random.choice(self.sizes)
        a = self.value((*shape[:-1], terms), depth)
        other = (terms, *shape[-1:])
        b = self.input(other, terms ** -0.5) if self.chance(0.7) else self.op(
            "Mul", self.leaf(other), 1 / terms)
        if len(shape) == 2:
            return self.op("MatMul", a, b)
        return self.op("Einsum", a, b, equation="k,kn->n" if shape else "k,k->")

    def reduction(self, shape: Shape, depth: int) -> str:
        if len(shape) == 2:
            return self.op("BroadcastTo", self.reduction(shape[1:], depth), shape=shape)
        axis = self.random.randrange(len(shape) + 1)
        wider = (*shape[:axis], self.random.choice(self.sizes), *shape[axis:])
        return self.op("Mean", self.value(wider, depth), axis=axis)

    def stencil(self, shape: Shape, depth: int) -> str:
        x = self.value(shape, depth)
        if len(shape) == 2 and self.chance(0.4):
            image = self.op("Reshape", x, shape=(1, *shape, 1))
            blurred = self.op("Conv2D", image, self.input((3, 3, 1, 1), 0.4), pad="same")
            return self.op("Reshape", blurred, shape=shape)
        padded = self.op("Pad", x, paddings=[[1, 1]] * len(shape))
        laplacian = self.op("Mul", x, -2 * len(shape))
        for axis in range(len(shape)):
            for start in (0, 2):
                begin = [start if i == axis else 1 for i in range(len(shape))]
                neighbour = self.op("Slice", padded, begin=begin, size=shape)
                laplacian = self.op("Add", laplacian, neighbour)
        return self.op("Mul", laplacian, 0.25)

    def rearranged(self, shape: Shape, depth: int) -> str:
        way, axis = self.random.randrange(4), self.random.randrange(len(shape))
        if way == 0:
            return self.op("Transpose", self.value(shape[::-1], depth))
        x = self.value(shape, depth)
        if way == 1:
            return self.op("Reverse", x, axis=axis)
        if way == 2:
            return self.op("Mul", self.op("Cumsum", x, axis=axis), shape[axis] ** -0.5)
        begin = [int(i == axis) for i in range(len(shape))]  # a periodic shift
        return self.op("Slice", self.op("Concat", x, x, axis=axis), begin=begin, size=shape)

    def by_components(self, shape: Shape, depth: int) -> str:
        """As the right side of a small ODE is written."""
        parts = self.op("Unpack", self.value(shape, depth))
        return self.op("Pack", *(
            self.op(self.random.choice(["Mul", "Sub"]), f"{parts}:{self.random.randrange(*shape)}",
                    f"{parts}:{i}" if self.chance(0.5) else self.leaf(())) for i in range(*shape)))

    def looked_up(self, shape: Shape, depth: int) -> str:
        index = self.op("Mod", self.random.choice(self.bodies[-1].counters), 3)
        table = self.input((3, *shape)) if self.chance(0.6) else self.op(
            "Pack", self.value(shape, depth), self.leaf(shape), self.leaf(shape))
        return self.op("Gather", table, index)

    def derivative(self, shape: Shape, depth: int) -> str:
        """As a force is the gradient of an energy."""
        self.derivatives_left -= 1
        wrt = self.leaf(shape)
        if "/" in wrt:
            wrt = self.op("Sin", wrt)
        of = self.op("Sin", self.op("Mul", wrt, self.value(shape, depth)))
        if self.chance(0.3):
            inputs = {"of": of, "wrt": wrt, "dx": self.leaf(shape)}
            return self.add(node(self.name("n"), "Jvp", inputs))
        return self.add(node(self.name("n"), "Grad", {"of": of, "wrt": wrt}))

    def inner_loop(self, shape: Shape, depth: int) -> str:
        results = self.loop(shape, depth)
        traces = [name for name, has in results.items()
                  if "/trace/" in name and has[1:] == shape and has[0]]
        if traces and self.chance(0.6):
            return self.op("Mean", self.random.choice(traces), axis=0)
        return next(iter(results))

    def steps(self) -> int:
        if len(self.bodies) > 1:
            return self.random.choice([0, 1, 2, 3, 3, 4, 5])
        return self.random.choice([1, 2, 3, 5, 8, 13, 20] + ([] if self.large else [0, 70, 300]))

    def next_value(self, carry: str, carries: dict[str, Shape], steps: int, depth: int) -> str:
        shape = carries[carry]
        if carry != next(iter(carries)) and self.chance(0.3):  # a swap, a delay or a constant
            return self.random.choice([self.leaf(shape), *(
                other for other, has in carries.items() if has == shape)])
        change = self.op("Tanh", self.value(shape, depth))
        if steps < 6 and self.chance(0.3):
            return change
        return self.op("Add", carry, self.op("Mul", change, 1 / max(steps, 1)))

    def loop(self, shape: Shape, depth: int) -> dict[str, Shape]:
        """Adds a loop whose first carry has this shape, and gives its float results."""
        self.loops_left -= 1
        name, steps = self.name("loop"), self.steps()
        others = [self.random.choice([shape, self.shape()])
                  for _ in range(self.random.randrange(3))]
        carries = {self.name("u"): has for has in [shape, *others]}
        starts = {carry: self.leaf(has) for carry, has in carries.items()}
        body = Body(floats=dict(carries))
        attrs: Json = {"steps": steps, "scan": {}}
        spare_rows = self.random.choice([0, 0, 2])
        for _ in range(self.random.choice([0, 1, 1, 2])):
            row, has = self.name("row"), self.random.choice([shape, self.shape()])
            rows = self.input((steps + spare_rows, *has))
            attrs["scan"][row] = self.op("Mul", rows, self.leaf(has)) if self.chance(0.4) else rows
            body.floats[row] = has
        if attrs["scan"] and not spare_rows:
            del attrs["steps"]

        self.bodies.append(body)
        nexts = {}
        if self.chance(0.4):
            counter, first = self.name("i"), self.name("first")
            self.inputs[first] = np.asarray(self.random.randrange(3), np.int32)
            starts[counter], nexts[counter] = first, self.op("Add", counter, 1)
            body.counters.append(counter)
        nexts |= {carry: self.next_value(carry, carries, steps, depth) for carry in carries}
        if self.chance(0.4):  # a clock whose pace depends on the state ends the loop
            clock = self.name("t")
            pace = self.op("Sigmoid", self.op("Mean", self.random.choice(list(carries))))
            starts[clock], nexts[clock] = self.input((), 0.1), self.op("Add", clock, pace)
            attrs["until"] = self.op("Greater", nexts[clock], steps * self.random.uniform(0, 0.6))
            carries[clock] = ()
        self.bodies.pop()

        traced = self.random.sample(list(body.floats), min(len(body.floats),
                                                           self.random.randrange(3)))
        carry = {key: {"start": start, "next": nexts[key]} for key, start in starts.items()}
        self.add({"name": name, "op": "Loop",
                  "attrs": {**attrs, "carry": carry, "trace": traced, "body": body.nodes}})
        results = {f"{name}/{key}": has for key, has in carries.items()}
        results |= {f"{name}/trace/{key}": (steps, *body.floats[key]) for key in traced}
        self.bodies[-1].floats |= {key: has for key, has in results.items() if math.prod(has)}
        return results


def random_loop(seed: int) -> Case:
    drawing = Drawing(seed)
    shape = drawing.shape()
    drawing.value(shape, drawing.random.randrange(2))
    outputs = list(drawing.loop(shape, drawing.random.choice([2, 2, 3])))
    steps = outputs[0].split("/")[0] + "/steps"
    if drawing.chance(0.2):  # a second loop, which may start from the first one's results
        drawing.loops_left += 1
        outputs += drawing.loop(shape, 1)
    outputs = [outputs[0], *(name for name in outputs[1:] if drawing.chance(0.7)), steps]
    nodes = drawing.bodies[0].nodes
    inputs = {name: x for name, x in drawing.inputs.items() if name in names_in(nodes)}
    return graph_case(f"seed{seed}", inputs, nodes, outputs)


def cases(seeds: range) -> Iterator[Case]:
    return map(random_loop, seeds)
