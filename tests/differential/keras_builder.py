"""A Keras model in the making, in Keras 3 or in tf-keras, with data for its inputs."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from tests.differential.case import Array

np: Any = import_module("numpy")

Tensor = Any  # symbolic
Layer = Any

VOCABULARY = 6
ACTIVATIONS = ["linear", "relu", "elu", "selu", "sigmoid", "hard_sigmoid", "tanh", "softplus",
               "softsign", "softmax", "swish", "gelu", "mish", "exponential"]
ACTIVATIONS_OF_3 = ["relu6", "leaky_relu", "log_softmax", "hard_silu", "celu", "hard_tanh",
                    "hard_shrink", "soft_shrink", "tanh_shrink", "log_sigmoid", "squareplus",
                    "sparse_plus", "sparse_sigmoid"]


@dataclass
class Builder:
    keras: Any
    rng: random.Random
    batch: int = 2
    fixed_batch: bool = False
    largest: int = 6  # size of an axis of a new input
    dtype: str = "float32"
    inputs: list[Tensor] = field(default_factory=list)
    data: list[Array] = field(default_factory=list)
    # The tensors that gradserve does not name after their layer alone, with those names.
    renamed: list[tuple[Tensor, str]] = field(default_factory=list)
    # Results besides the last one that the model is to return.
    extras: list[Tensor] = field(default_factory=list)

    @property
    def layers(self) -> Any:
        return self.keras.layers

    @property
    def is_3(self) -> bool:
        return bool(self.keras.__name__ == "keras")

    @property
    def release(self) -> int:
        return 3 if self.is_3 else 2

    def pick(self, *choices: Any) -> Any:
        return self.rng.choice(choices)

    def chance(self, probability: float = 0.5) -> bool:
        return self.rng.random() < probability

    def size(self, least: int = 1, most: int = 3) -> int:
        return self.rng.randint(least, most)

    def sizes(self, count: int, least: int = 1, most: int = 3) -> tuple[int, ...]:
        return tuple(self.size(least, most) for _ in range(count))

    def activation(self) -> str:
        return self.rng.choice(ACTIVATIONS + ACTIVATIONS_OF_3 * self.is_3)

    def noise(self, *shape: int) -> Array:
        generator = np.random.default_rng(self.rng.getrandbits(32))
        return generator.normal(size=shape).astype("float32").astype(self.dtype)

    def input_for(self, values: Array) -> Tensor:
        x = self.keras.Input(values.shape[1:], self.batch if self.fixed_batch else None,
                             name=f"x{len(self.inputs)}", dtype=values.dtype.name)
        self.inputs.append(x)
        self.data.append(values)
        return x

    def floats(self, shape: Sequence[int]) -> Tensor:
        return self.input_for(self.noise(self.batch, *shape))

    def flags(self, *shape: int) -> Array:
        """Booleans, of which at least one in each row is true."""
        flags = self.noise(self.batch, *shape) > -0.3
        flags[..., self.rng.randrange(shape[-1])] = True
        return flags

    def tokens(self, *shape: int) -> Tensor:
        """Zeros stand at the start, in the middle or at the end."""
        ids = 1 + (abs(self.noise(self.batch, *shape)) * 100).astype("int32") % (VOCABULARY - 1)
        return self.input_for(ids * self.flags(*shape))

    def masked(self, steps: int, width: int) -> Tensor:
        """A new sequence with a mask."""
        if self.chance():
            return self.layers.Embedding(VOCABULARY, width, mask_zero=True)(self.tokens(steps))
        padding = self.pick(0.0, 2.0)
        values = np.where(self.flags(steps)[..., None], self.noise(self.batch, steps, width),
                          padding)
        return self.layers.Masking(padding)(self.input_for(values))

    def fresh(self, rank: int) -> Tensor:
        if rank == 3 and self.chance(0.6):
            return self.masked(self.size(3, min(5, self.largest)), self.size(2, 4))
        most = self.largest if rank < 5 else min(4, self.largest)
        return self.floats(self.sizes(rank - 1, most // 2 + (most == 3), most))

    def like(self, x: Tensor) -> Tensor:
        """Another tensor of the same shape."""
        shape = tuple(x.shape[1:])
        if self.chance(0.3):
            return self.layers.Dense(shape[-1], activation="tanh")(x)
        return self.masked(*shape) if len(shape) == 2 and self.chance(0.6) else self.floats(shape)

    def first(self, results: Tensor | Sequence[Tensor]) -> Tensor:
        """Of a layer's results; the others become outputs of the model."""
        if not isinstance(results, (list, tuple)):
            return results
        self.extras += results[1:]
        return results[0]


@dataclass
class Recipe:
    """Applies some layers, with random options, to a tensor of one of these ranks."""

    name: str
    ranks: Sequence[int]
    apply: Callable[[Builder, Tensor], Tensor]
    releases: Sequence[int] = (2, 3)


ANY_RANK = (2, 3, 4)
