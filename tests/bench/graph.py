"""Builds the nodes of a request."""

from tests.bench.tensors import Json


class Graph:
    """Nodes with made-up names. Operands can be made on the device, to keep them off HTTP."""

    def __init__(self, prefix: str = "n") -> None:
        self.prefix = prefix
        self.nodes: list[Json] = []
        self.outputs: list[str] = []
        self.fields: Json = {}

    def op(self, op: str, *inputs: str | float, name: str = "", **attrs: object) -> str:
        name = name or f"{self.prefix}{len(self.nodes)}"
        self.nodes.append({"name": name, "op": op, "inputs": inputs, "attrs": attrs})
        return name

    def stored(self, x: str) -> str:
        """Give x a second reader. With one, it would be inlined and never read from memory."""
        self.outputs.append(self.op("Slice", self.op("Reshape", x, shape=[-1]), begin=0, size=1))
        return x

    def uniform(self, *shape: int) -> str:
        return self.op("RandomUniform", shape=shape, seed=len(self.nodes))

    def random(self, *shape: int) -> str:
        return self.stored(self.uniform(*shape))

    def indices(self, limit: int, *shape: int) -> str:
        scaled = self.op("Multiply", self.uniform(*shape), limit - 1)
        return self.stored(self.op("Cast", scaled, dtype="int32"))
