"""What a recipe draws its sizes, options and tensors from.

A recipe runs several times from one seed: first to collect the inputs that it asks for, and then
with those as the arguments of a function, for tracing and for the gradient tape.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from tests.differential.case import Array
from tests.differential.tensorflow_export import Output, Tensor, np, tf

T = TypeVar("T")
Shape = Sequence[int]

# The converter cannot store a constant of another dtype.
STORABLE = ("float32", "float64", "int32", "int64", "bool")


class Draw:
    def __init__(self, seed: Sequence[int], arguments: Sequence[Tensor] | None = None):
        self.rng = np.random.default_rng(seed)
        self.arguments = None if arguments is None else iter(arguments)
        self.inputs: list[Array] = []

    def integer(self, least: int, greatest: int) -> int:
        return int(self.rng.integers(least, greatest + 1))

    def number(self, least: float, greatest: float) -> float:
        return round(float(self.rng.uniform(least, greatest)), 2)

    def flag(self, chance: float = 0.5) -> bool:
        return bool(self.rng.random() < chance)

    def pick(self, *options: T) -> T:
        return options[self.integer(0, len(options) - 1)]

    def some(self, options: Sequence[T], count: int) -> list[T]:
        return [options[i] for i in self.rng.permutation(len(options))[:count]]

    def shape(self, rank: int | None = None, least: int = 1, greatest: int = 4) -> list[int]:
        return [self.integer(least, greatest) for _ in range(rank or self.integer(1, 3))]

    def broadcastable(self, shape: Shape) -> list[int]:
        return [self.pick(size, size, 1) for size in shape[self.integer(0, len(shape)):]]

    def axis(self, shape: Shape) -> int:
        return self.integer(-len(shape), len(shape) - 1)

    def float_dtype(self) -> str:
        return "float64" if self.flag(0.15) else "float32"

    def index_dtype(self) -> str:
        return self.pick("int32", "int64")

    def number_dtype(self) -> str:
        return self.pick("float32", "float32", "float32", "float64", "int32", "int64")

    def any_dtype(self) -> str:
        return self.pick(self.number_dtype(), self.number_dtype(),
                         self.pick("bool", "uint8", "int8", "int16", "float16"))

    def values(self, shape: Shape, dtype: str = "float32", least: float = -2, greatest: float = 2,
               ties: bool = False) -> Array:
        """Floats lie on a grid, which prints briefly. With `ties` it is coarse."""
        if dtype == "bool":
            return np.asarray(self.rng.random(shape) < 0.5)
        steps = 1 if "int" in dtype else 2 if ties else 256
        least = max(least, 0) if dtype.startswith("uint") else least
        grid = self.rng.integers(np.ceil(least * steps), np.floor(greatest * steps) + 1, shape)
        return np.asarray(grid if steps == 1 else grid / steps, dtype)

    def distinct(self, shape: Shape, dtype: str = "float32") -> Array:
        order = self.rng.permutation(int(np.prod(shape))).reshape(shape)
        return np.asarray(order if "int" in dtype else order / 32 - 1, dtype)

    def input(self, value: Array, dtype: str | None = None) -> Tensor:
        self.inputs.append(np.asarray(value, dtype))
        return tf.constant(self.inputs[-1]) if self.arguments is None else next(self.arguments)

    def either(self, value: Array, dtype: str | None = None) -> Tensor:
        """An input or a constant."""
        value = np.asarray(value, dtype)
        constant = self.flag(0.6) and value.dtype.name in STORABLE
        return tf.constant(value) if constant else self.input(value)

    def tensor(self, shape: Shape, dtype: str = "float32", least: float = -2, greatest: float = 2,
               ties: bool = False) -> Tensor:
        return self.input(self.values(shape, dtype, least, greatest, ties))

    def operand(self, shape: Shape, dtype: str = "float32", least: float = -2, greatest: float = 2,
                ties: bool = False) -> Tensor:
        return self.either(self.values(shape, dtype, least, greatest, ties))

    def weight(self, shape: Shape, least: float = -1, greatest: float = 1) -> Tensor:
        return tf.constant(self.values(shape, "float32", least, greatest))

    def indices(self, shape: Shape, count: int) -> Tensor:
        return self.operand(shape, self.index_dtype(), 0, count - 1)


Recipe = Callable[[Draw], Iterator[Output]]
