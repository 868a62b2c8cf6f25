"""Recipes for the functions that a model applies between its layers."""

from collections.abc import Callable
from functools import partial, reduce
from importlib import import_module
from typing import Any

from tests.differential.keras_builder import ANY_RANK, Builder, Recipe, Tensor, np
from tests.differential.keras_layers import inner_axes, inner_axis

tf: Any = import_module("tensorflow")

# Gets the function that it is to call.
Use = Callable[[Any, Builder, Tensor], Tensor]


def positive(b: Builder, x: Tensor) -> Tensor:
    return x * x + 0.5


def small(b: Builder, x: Tensor) -> Tensor:
    """Not by tanh, whose slope TensorFlow takes from the result, and so gets few digits of."""
    return b.layers.Activation("softsign")(x) * 0.9


def as_floats(b: Builder, x: Tensor) -> Tensor:
    return (b.keras.ops if b.is_3 else tf).cast(x, b.dtype)


def other_operand(b: Builder, x: Tensor) -> Any:
    return b.like(x) if b.chance() else b.pick(0.75, 2, b.noise(x.shape[-1]))


def plain(f: Any, b: Builder, x: Tensor) -> Tensor:
    return f(x)


def binary(f: Any, b: Builder, x: Tensor) -> Tensor:
    return f(x, other_operand(b, x)) if b.chance(0.7) else f(-0.25, x)


def stepwise(f: Any, b: Builder, x: Tensor) -> Tensor:
    """The argument is new, as rounding errors must not decide on which side of a step it lies."""
    return x + as_floats(b, f(b.floats(x.shape[1:]) * 3.0))


def comparison(f: Any, b: Builder, x: Tensor) -> Tensor:
    return x * as_floats(b, f(b.tokens(*x.shape[1:]), b.pick(2, b.tokens(*x.shape[1:]))))


def logical(f: Any, b: Builder, x: Tensor) -> Tensor:
    return x * as_floats(b, f(b.floats(x.shape[1:]) > 0, b.input_for(b.flags(*x.shape[1:]))))


def reduction(f: Any, b: Builder, x: Tensor) -> Tensor:
    axes = inner_axes(b, x)
    every = isinstance(axes, list) and len(axes) == len(x.shape) - 1
    return b.first(f(x, axes, keepdims=every or b.chance()))


def along_axis(f: Any, b: Builder, x: Tensor) -> Tensor:
    return b.first(f(x, axis=inner_axis(b, x)))


def split(f: Any, b: Builder, x: Tensor) -> Tensor:
    width = x.shape[-1]
    return b.first(f(x, b.pick(width, [1] if b.is_3 else [1, width - 1]), axis=-1))


def pad(f: Any, b: Builder, x: Tensor) -> Tensor:
    margins = [[0, 0]] + [list(b.sizes(2, 0, 1)) for _ in x.shape[1:]]
    mode = b.pick("constant", "reflect", "symmetric")
    value = {"constant_values": 0.5} if mode == "constant" else {}
    return f(x, margins, mode=mode if b.is_3 else mode.upper(), **value)


def resize(f: Any, b: Builder, x: Tensor) -> Tensor:
    return f(x, b.sizes(2, 2, 6), b.pick("bilinear", "nearest"))


def by_measured_shape(f: Any, b: Builder, x: Tensor) -> Tensor:
    shape = f(x)
    rows = tf.reshape(x, (shape[0], shape[1], -1))[:, :shape[1] - 1]
    rows += tf.cast(tf.range(shape[1] - 1), b.dtype)[None, :, None]
    return tf.reshape(rows, (-1, x.shape[1] - 1, int(np.prod(x.shape[2:]))))


def indexed(b: Builder, x: Tensor) -> Tensor:
    every = slice(None)
    keys: list[Any] = [(every, slice(1, None)), (every, -1), (every, None, slice(None, None, 2)),
                       (every, every, slice(None, None, -1)), (every, slice(-2, 9), 0)]
    return x[b.rng.choice(keys + [(..., slice(None, -1)), (..., None)])]


def preprocess(b: Builder, x: Tensor) -> Tensor:
    family = getattr(b.keras.applications, b.pick("resnet50", "mobilenet_v2", "densenet"))
    return family.preprocess_input(b.layers.Dense(3)(x) * 100.0) / 100.0


# Under keras.ops, under tf, the ranks, and how to call it. Either name may be empty.
FUNCTIONS: list[tuple[str, str, tuple[int, ...], Use]] = [
    *((name, f"math.{name}", ANY_RANK, plain) for name in
      "abs negative square exp expm1 sin cos sinh cosh tanh erf erfc sigmoid softplus softsign "
      "log_sigmoid".split()),
    *((name, f"nn.{name}", ANY_RANK, plain) for name in "relu relu6 selu elu silu".split()),
    *((name, "", ANY_RANK, plain) for name in
      "hard_sigmoid hard_silu hard_tanh tanh_shrink sparse_plus sparse_sigmoid copy".split()),
    *((name, "", ANY_RANK, lambda f, b, x: f(x, 0.7))
      for name in "celu elu hard_shrink soft_shrink squareplus".split()),
    *((name, f"math.{name}", ANY_RANK, lambda f, b, x: f(positive(b, x)))
      for name in "sqrt rsqrt log log1p reciprocal".split()),
    *((name, "", ANY_RANK, lambda f, b, x: f(positive(b, x))) for name in ("log2", "log10")),
    *((f"arc{name}", f"math.a{name}", ANY_RANK, lambda f, b, x: f(small(b, x)))
      for name in "sin cos tan sinh tanh".split()),
    *((name, f"math.{name}", ANY_RANK, stepwise) for name in "floor ceil round sign".split()),
    *((f"is{name}", f"math.is_{name}", ANY_RANK, stepwise) for name in ("nan", "inf", "finite")),
    *((name, f"math.{name}", ANY_RANK, binary)
      for name in "add subtract multiply maximum minimum".split()),
    *((name, f"math.{name}", ANY_RANK, comparison)
      for name in "equal not_equal less less_equal greater greater_equal".split()),
    *((f"logical_{name}", f"math.logical_{name}", ANY_RANK, logical)
      for name in ("and", "or", "xor")),
    *((name, f"math.reduce_{name}", ANY_RANK, reduction)
      for name in "sum mean max min prod logsumexp".split()),
    *((name, f"math.reduce_{name}", ANY_RANK,
       lambda f, b, x: x * as_floats(b, f(b.floats(x.shape[1:]) > 0, -1, keepdims=True)))
      for name in ("any", "all")),
    *((name, f"math.{name}", (3, 4),
       lambda f, b, x: b.layers.Add()([x, as_floats(b, f(b.floats([3, *x.shape[1:]]), axis=1))]))
      for name in ("argmax", "argmin")),
    *((name, name, ANY_RANK, lambda f, b, x: x + f(x))
      for name in ("zeros_like", "ones_like", "stop_gradient")),
    *((name, "", (3, 4), lambda f, b, x: f(x, b.size(-1, 1))) for name in ("tril", "triu")),
    ("tan", "math.tan", ANY_RANK, lambda f, b, x: f(small(b, x))),
    ("arccosh", "math.acosh", ANY_RANK, lambda f, b, x: f(positive(b, x) + 1)),
    ("leaky_relu", "nn.leaky_relu", ANY_RANK, lambda f, b, x: f(x, 0.05)),
    ("gelu", "nn.gelu", ANY_RANK, lambda f, b, x: f(x, approximate=b.chance())),
    ("glu", "", ANY_RANK, lambda f, b, x: f(b.layers.Dense(4)(x))),
    ("softmax", "nn.softmax", ANY_RANK, along_axis),
    ("log_softmax", "nn.log_softmax", ANY_RANK, along_axis),
    ("", "math.squared_difference", ANY_RANK, binary),
    ("true_divide", "math.truediv", ANY_RANK, lambda f, b, x: f(b.pick(x, 2.0), positive(b, x))),
    ("divide_no_nan", "math.divide_no_nan", ANY_RANK,
     lambda f, b, x: f(x, as_floats(b, b.tokens(*x.shape[1:])))),
    ("floor_divide", "math.floordiv", ANY_RANK,
     lambda f, b, x: x * as_floats(b, f(b.tokens(*x.shape[1:]) - 3, 2))),
    ("mod", "math.floormod", ANY_RANK,
     lambda f, b, x: x * as_floats(b, f(b.tokens(*x.shape[1:]) - 3, 2))),
    ("power", "math.pow", ANY_RANK, lambda f, b, x: f(positive(b, x), b.pick(2, -0.5))),
    ("arctan2", "math.atan2", ANY_RANK, lambda f, b, x: f(x, positive(b, b.like(x)))),
    ("logical_not", "math.logical_not", ANY_RANK,
     lambda f, b, x: x * as_floats(b, f(b.input_for(b.flags(*x.shape[1:]))))),
    ("clip", "clip_by_value", ANY_RANK, lambda f, b, x: f(x, -0.4, b.pick(0.7, np.inf))),
    ("where", "where", ANY_RANK,
     lambda f, b, x: f(b.floats(x.shape[1:]) > 0, x, other_operand(b, x))),
    ("", "nn.bias_add", ANY_RANK, lambda f, b, x: f(x, b.noise(x.shape[-1]))),
    ("", "math.add_n", ANY_RANK, lambda f, b, x: f([x, b.like(x), x])),
    ("var", "math.reduce_variance", ANY_RANK, reduction),
    ("std", "math.reduce_std", ANY_RANK, lambda f, b, x: reduction(f, b, x + b.like(x))),
    ("moments", "nn.moments", (3, 4), lambda f, b, x: b.first(f(x, [1], keepdims=b.chance()))),
    ("cumsum", "math.cumsum", ANY_RANK, along_axis),
    ("cumprod", "math.cumprod", ANY_RANK, lambda f, b, x: along_axis(f, b, positive(b, x))),
    ("norm", "norm", ANY_RANK,
     lambda f, b, x: f(positive(b, x), b.pick(1, 2, 3), axis=inner_axis(b, x), keepdims=True)),
    ("normalize", "math.l2_normalize", ANY_RANK, along_axis),
    ("top_k", "math.top_k", ANY_RANK, lambda f, b, x: b.first(f(x + b.like(x), 2))),
    ("matmul", "linalg.matmul", (3,),
     lambda f, b, x: f(x, b.pick(b.noise(x.shape[-1], 2), b.floats([x.shape[-1], 2])))),
    ("tensordot", "tensordot", (3,),
     lambda f, b, x: f(x, b.noise(x.shape[1], 2), axes=[[1], [0]])),
    ("einsum", "", (3,), lambda f, b, x: f("bij,bkj->bik", x, b.like(x))),
    ("one_hot", "one_hot", (3,),
     lambda f, b, x: x + f(b.tokens(x.shape[1]), x.shape[2], axis=-1)),
    ("", "shape", (3, 4), by_measured_shape),
    ("", "size", ANY_RANK, lambda f, b, x: x / as_floats(b, f(x))),
    ("", "fill", ANY_RANK, lambda f, b, x: x * f(tf.shape(x), 0.5)),
    *(("", name, ANY_RANK, lambda f, b, x: x + f(tf.shape(x))) for name in ("zeros", "ones")),
    ("reshape", "reshape", (3, 4), lambda f, b, x: f(x, (-1, int(np.prod(x.shape[1:]))))),
    ("ravel", "", (2,), lambda f, b, x: b.keras.ops.reshape(f(x), (-1, x.shape[1]))),
    ("transpose", "transpose", (3,), lambda f, b, x: f(x, (0, 2, 1))),
    ("swapaxes", "", (3, 4), lambda f, b, x: f(x, 1, -1)),
    ("moveaxis", "", (3, 4), lambda f, b, x: f(x, -1, 1)),
    ("expand_dims", "expand_dims", (2, 3), along_axis),
    ("squeeze", "squeeze", (3, 4), lambda f, b, x: f(x[:, :1], axis=1)),
    ("broadcast_to", "broadcast_to", (2,),
     lambda f, b, x: f(x[:, None], (b.batch, 2, x.shape[1]))),
    ("concatenate", "concat", ANY_RANK, lambda f, b, x: f([x, b.like(x)], inner_axis(b, x))),
    ("stack", "stack", (2, 3), lambda f, b, x: f([x, b.like(x)], inner_axis(b, x))),
    ("unstack", "unstack", (3, 4), along_axis),
    ("split", "split", ANY_RANK, split),
    ("tile", "tile", (2, 3), lambda f, b, x: f(x, [1, *b.sizes(len(x.shape) - 1, 1, 2)])),
    ("repeat", "repeat", (2, 3), lambda f, b, x: f(x, 2, axis=inner_axis(b, x))),
    ("roll", "roll", ANY_RANK, lambda f, b, x: f(x, b.size(-4, 4), inner_axis(b, x))),
    ("flip", "reverse", ANY_RANK, lambda f, b, x: f(x, [inner_axis(b, x)])),
    ("pad", "pad", ANY_RANK, pad),
    ("take", "gather", ANY_RANK,
     lambda f, b, x: f(x, np.array([1, 0, -b.is_3], "int32"), axis=inner_axis(b, x))),
    ("slice", "", (3,), lambda f, b, x: f(x, [0, 1, 0], [b.batch, 1, 2])),
    ("take_along_axis", "", (3,),
     lambda f, b, x: f(x, b.tokens(2, x.shape[2]) % 3 - 1, axis=1)),
    ("dot", "", (2, 3), lambda f, b, x: f(x, b.noise(x.shape[-1], 2))),
    ("average", "", (3, 4), along_axis),
    ("space_to_depth", "nn.space_to_depth", (4,),
     lambda f, b, x: f(b.layers.Resizing(4, 6)(x), 2)),
    ("", "slice", (3,), lambda f, b, x: f(x, [0, 1, 0], [-1, -1, 2])),
    ("image.resize", "image.resize", (4,), resize),
    ("depth_to_space", "nn.depth_to_space", (4,), lambda f, b, x: f(b.layers.Dense(8)(x), 2)),
]


def call_function(path: str, use: Use, b: Builder, x: Tensor) -> Tensor:
    return use(reduce(getattr, path.split("."), b.keras.ops if b.is_3 else tf), b, x)


RECIPES = [
    Recipe("operators", ANY_RANK, lambda b, x: (1.5 - x) * b.like(x) / 2 + abs(-x) ** 2),
    Recipe("indexing", (3, 4), indexed),
    Recipe("preprocess_input", (4,), preprocess),
    *(Recipe(path, ranks, partial(call_function, path, use), (release,))
      for in_keras, in_tensorflow, ranks, use in FUNCTIONS
      for release, path in ((3, in_keras), (2, in_tensorflow)) if path),
]
