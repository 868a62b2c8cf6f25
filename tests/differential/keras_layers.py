"""Recipes for the rows of the layer table."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tests.differential.keras_builder import ANY_RANK, VOCABULARY, Builder, Layer, Recipe, Tensor

Options = dict[str, Any]
# Keras 3 transposes where TensorFlow's kernels for the CPU lack channels_first. tf-keras does not.
FORMATS = ("channels_last", "channels_last", "channels_first")


def single(kind: str, ranks: tuple[int, ...], options: Callable[[Builder, Tensor], Options],
           releases: tuple[int, ...] = (2, 3)) -> Recipe:
    """One layer on one tensor."""
    return Recipe(kind, ranks, lambda b, x: getattr(b.layers, kind)(**options(b, x))(x), releases)


def fixed(**options: Any) -> Callable[[Builder, Tensor], Options]:
    return lambda b, x: options


def inner_axis(b: Builder, x: Tensor) -> int:
    return b.size(1, len(x.shape) - 1) - len(x.shape) * int(b.pick(0, 1))


def inner_axes(b: Builder, x: Tensor) -> int | list[int]:
    rank = len(x.shape)
    axes: int | list[int] = b.pick(inner_axis(b, x),
                                   sorted(b.rng.sample(range(1, rank), b.size(1, rank - 1))))
    return axes


def adapted(b: Builder, layer: Layer, x: Tensor) -> Tensor:
    """Applies the layer, which at times has LoRA factors."""
    y = layer(x)
    if b.is_3 and b.chance(0.3):
        layer.enable_lora(2, lora_alpha=b.pick(None, 3))
    return y


def dense(b: Builder, x: Tensor) -> Tensor:
    return adapted(b, b.layers.Dense(b.size(2, 4), b.activation(), use_bias=b.chance(0.7)), x)


def einsum_dense(b: Builder, x: Tensor) -> Tensor:
    equation, shape, bias = b.pick(("abc,cd->abd", (None, 3), "d"), ("...c,cd->...d", 2, None),
                                   ("abc,cde->abde", (None, 2, 2), "de"), ("abc,bcd->ad", 3, "d"),
                                   ("abc,cd->adb", (2, x.shape[1]), "d"))
    return adapted(b, b.layers.EinsumDense(equation, shape, b.activation(), bias), x)


def embedding(b: Builder, x: Tensor) -> Tensor:
    layer = b.layers.Embedding(VOCABULARY, x.shape[-1], mask_zero=b.chance())
    return b.layers.Add()([x, adapted(b, layer, b.tokens(x.shape[1]))])


def categories(b: Builder, x: Tensor) -> Tensor:
    mode = b.pick("one_hot", "multi_hot", "count")
    codes = b.layers.CategoryEncoding(VOCABULARY, mode)(b.tokens(1 if mode == "one_hot" else 4))
    return b.layers.Concatenate()([x, codes])


def window(b: Builder, rank: int, paddings: tuple[str, ...] = ("valid", "same")) -> Options:
    spacing = b.pick({}, {"strides": b.sizes(rank, 1, 2)}, {"dilation_rate": b.sizes(rank, 1, 2)})
    return {"kernel_size": b.sizes(rank), "padding": b.rng.choice(paddings),
            "use_bias": b.chance(0.7), "activation": b.activation(),
            "data_format": b.rng.choice(FORMATS[:2 + b.is_3]), **spacing}


def convolution(rank: int, b: Builder, x: Tensor) -> Tensor:
    options = window(b, rank, ("valid", "same", "causal")[:2 + (rank == 1)])
    groups = b.pick(1, 1, 2) if x.shape[-1] % 2 == 0 and rank < 3 else 1
    layer = getattr(b.layers, f"Conv{rank}D")(groups * b.size(), groups=groups, **options)
    return adapted(b, layer, x)


def transposed(rank: int, b: Builder, x: Tensor) -> Options:
    options = window(b, rank)
    options["data_format"] = "channels_last"
    if rank != 2 or not b.is_3:
        options.pop("dilation_rate", None)
    if "strides" in options and b.chance():
        options["output_padding"] = tuple(stride - 1 for stride in options["strides"])
    return {"filters": b.size(), **options}


def depthwise(rank: int, b: Builder, x: Tensor) -> Options:
    options = window(b, rank)
    if "strides" in options:
        options["strides"] = options["strides"][0]
    return {"depth_multiplier": b.size(1, 2), **options}


def separable(rank: int, b: Builder, x: Tensor) -> Options:
    return {"filters": b.size(), **depthwise(rank, b, x)}


def pooling(rank: int, b: Builder, x: Tensor) -> Options:
    return {"pool_size": b.sizes(rank), "strides": b.pick(None, b.sizes(rank, 1, 2)),
            "padding": b.pick("valid", "same"),
            "data_format": b.rng.choice(FORMATS[:2 + (b.is_3 or rank != 2)])}


def global_pooling(b: Builder, x: Tensor) -> Options:
    return {"keepdims": b.chance(0.3), "data_format": b.rng.choice(FORMATS)}


def margins(key: str, rank: int, b: Builder, x: Tensor) -> Options:
    pairs = tuple(b.sizes(2, 0, 1) for _ in range(rank))
    if rank == 1:
        return {key: b.pick(1, pairs[0])}
    return {key: b.pick(1, b.sizes(rank, 0, 1), pairs), "data_format": b.rng.choice(FORMATS)}


def upsampling(rank: int, b: Builder, x: Tensor) -> Options:
    if rank == 1:
        return {"size": b.size(2, 3)}
    blending = {"interpolation": b.pick("nearest", "bilinear")} if rank == 2 else {}
    return {"size": b.sizes(rank, 1, 5 - rank), "data_format": b.rng.choice(FORMATS), **blending}


def picture_size(b: Builder, x: Tensor) -> Options:
    order = {"data_format": b.rng.choice(FORMATS)} if b.is_3 else {}
    return {"height": b.size(2, 6), "width": b.size(2, 6), **order}


def affine(b: Builder) -> Options:
    return {"epsilon": b.pick(1e-3, 0.1), "center": b.chance(0.7), "scale": b.chance(0.7)}


def batch_norm(b: Builder, x: Tensor) -> Tensor:
    frozen = b.chance(0.2)
    layer = b.layers.BatchNormalization(inner_axis(b, x), trainable=not frozen,
                                        renorm=b.chance(0.2), **affine(b))
    return layer(x, training=frozen) if b.chance() else layer(x)


def layer_norm(b: Builder, x: Tensor) -> Options:
    scaling = {"rms_scaling": True} if b.is_3 and b.chance(0.2) else {}
    return {"axis": inner_axes(b, x), **affine(b), **scaling}


def unit_norm(b: Builder, x: Tensor) -> Options:
    axes = inner_axes(b, x)
    if all(x.shape[axis] == 1 for axis in ([axes] if isinstance(axes, int) else axes)):
        raise ValueError("the result is a sign, whose gradient is nothing but rounding")
    return {"axis": axes}


def group_norm(b: Builder, x: Tensor) -> Options:
    axis = b.pick(-1, -1, 1)
    groups = b.rng.choice([n for n in (1, 2, 3) if x.shape[axis] % n == 0] + [-1])
    return {"groups": groups, "axis": axis, **affine(b)}


def normalization(b: Builder, x: Tensor) -> Options:
    width = x.shape[-1]
    given = b.pick({}, {"axis": inner_axes(b, x)}, {"axis": None, "mean": 0.5, "variance": 2.0},
                   {"mean": b.noise(width).tolist(), "variance": [0.5 + i for i in range(width)]})
    return {"invert": b.chance(0.3), **given}


def merge(kind: str, b: Builder, x: Tensor) -> Tensor:
    others = [b.like(x) for _ in range(1 if kind == "Subtract" else b.size(1, 2))]
    if kind == "Concatenate":
        return b.layers.Concatenate(b.pick(-1, inner_axis(b, x)))([x, *others])
    if b.chance(0.15):
        others[0] = b.floats(x.shape[-1:])
    return getattr(b.layers, kind)()(b.rng.sample([x, *others], 1 + len(others)))


def dot(b: Builder, x: Tensor) -> Tensor:
    axis = inner_axis(b, x)
    other, axes = b.pick((b.like(x), axis), (b.floats([x.shape[axis]]), (axis, 1)))
    return b.layers.Dot(axes, normalize=b.chance())([x, other])


def softmax(b: Builder, x: Tensor) -> Tensor:
    layer = b.layers.Softmax(inner_axes(b, x))
    return layer(x, mask=b.input_for(b.flags(*x.shape[1:]))) if b.chance() else layer(x)


def augmentation(kind: str, b: Builder, x: Tensor, **options: Any) -> Tensor:
    y = getattr(b.layers, kind)(**options)(b.layers.Dense(3)(x))
    return b.layers.GlobalAveragePooling2D()(y) if None in y.shape[1:] else y


def convnext_layers(b: Builder, x: Tensor) -> Tensor:
    module = b.keras.src.applications.convnext
    return module.StochasticDepth(0.3)(module.LayerScale(0.5, x.shape[-1])(x))


RECIPES = [
    Recipe("Dense", ANY_RANK, dense),
    Recipe("EinsumDense", (3,), einsum_dense),
    Recipe("Embedding", (3,), embedding),
    Recipe("CategoryEncoding", (2,), categories),
    Recipe("BatchNormalization", ANY_RANK, batch_norm),
    Recipe("Dot", (2, 3), dot),
    Recipe("Softmax", ANY_RANK, softmax),
    Recipe("LayerScale", ANY_RANK, convnext_layers),
    single("Identity", ANY_RANK, fixed()),
    single("Flatten", ANY_RANK, lambda b, x: {"data_format": b.rng.choice(FORMATS)}),
    single("Reshape", (3, 4), lambda b, x: {"target_shape": (x.shape[-1], -1)}),
    single("Permute", (3, 4),
           lambda b, x: {"dims": b.rng.sample(range(1, len(x.shape)), len(x.shape) - 1)}),
    single("RepeatVector", (2,), lambda b, x: {"n": b.size(2, 4)}),
    single("LayerNormalization", ANY_RANK, layer_norm),
    single("GroupNormalization", (3, 4), group_norm),
    single("RMSNormalization", ANY_RANK, lambda b, x: {"epsilon": b.pick(1e-6, 0.1)}, (3,)),
    single("UnitNormalization", ANY_RANK, unit_norm),
    single("Normalization", ANY_RANK, normalization),
    single("Rescaling", ANY_RANK,
           lambda b, x: {"scale": b.pick(0.5, b.noise(x.shape[-1]).tolist()), "offset": -0.25}),
    single("Resizing", (4,),
           lambda b, x: {"interpolation": b.pick("bilinear", "nearest"),
                         "crop_to_aspect_ratio": b.chance(), **picture_size(b, x)}),
    single("CenterCrop", (4,), picture_size),
    single("Activation", ANY_RANK, lambda b, x: {"activation": b.activation()}),
    single("ReLU", ANY_RANK,
           lambda b, x: {"max_value": b.pick(None, 0.9, 6.0), "negative_slope": b.pick(0.0, 0.2),
                         "threshold": b.pick(0.0, 0.3)}),
    single("LeakyReLU", ANY_RANK, lambda b, x: {"negative_slope" if b.is_3 else "alpha": 0.1}),
    single("PReLU", (3, 4), lambda b, x: {"shared_axes": b.pick(None, [1], [1, 2])}),
    single("ELU", ANY_RANK, fixed(alpha=0.6)),
    single("ThresholdedReLU", ANY_RANK, fixed(theta=0.4), (2,)),
    single("GaussianNoise", ANY_RANK, fixed(stddev=0.5)),
    single("ActivityRegularization", ANY_RANK, fixed(l1=0.1)),
    *(single(kind, ANY_RANK, fixed(rate=0.4))
      for kind in ("Dropout", "AlphaDropout", "GaussianDropout")),
    *(Recipe(kind, ANY_RANK, partial(merge, kind))
      for kind in ("Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum", "Concatenate")),
]

for n in (1, 2, 3):
    RECIPES += [
        Recipe(f"Conv{n}D", (n + 2,), partial(convolution, n)),
        single(f"Conv{n}DTranspose", (n + 2,), partial(transposed, n)),
        single(f"MaxPooling{n}D", (n + 2,), partial(pooling, n)),
        single(f"AveragePooling{n}D", (n + 2,), partial(pooling, n)),
        single(f"GlobalMaxPooling{n}D", (n + 2,), global_pooling),
        single(f"GlobalAveragePooling{n}D", (n + 2,), global_pooling),
        single(f"ZeroPadding{n}D", (n + 2,), partial(margins, "padding", n)),
        single(f"Cropping{n}D", (n + 2,), partial(margins, "cropping", n)),
        single(f"UpSampling{n}D", (n + 2,), partial(upsampling, n)),
        single(f"SpatialDropout{n}D", (n + 2,), fixed(rate=0.4)),
    ]
for n in (1, 2):
    RECIPES += [single(f"DepthwiseConv{n}D", (n + 2,), partial(depthwise, n)),
                single(f"SeparableConv{n}D", (n + 2,), partial(separable, n))]

AUGMENTATIONS: list[tuple[str, tuple[int, ...], Options]] = [
    ("Brightness", (2, 3), {"factor": 0.2}), ("Contrast", (2, 3), {"factor": 0.2}),
    ("Flip", (2, 3), {}), ("Rotation", (2, 3), {"factor": 0.2}),
    ("Translation", (2, 3), {"height_factor": 0.2, "width_factor": 0.1}),
    ("Zoom", (2, 3), {"height_factor": 0.2}), ("Height", (2,), {"factor": 0.2}),
    ("Width", (2,), {"factor": 0.2}), ("ColorDegeneration", (3,), {"factor": 0.2}),
    ("ColorJitter", (3,), {"brightness_factor": 0.2}), ("ElasticTransform", (3,), {}),
    ("Erasing", (3,), {}), ("GaussianBlur", (3,), {}), ("Grayscale", (3,), {}),
    ("Hue", (3,), {"factor": 0.2}), ("Invert", (3,), {}), ("Perspective", (3,), {}),
    ("Posterization", (3,), {"factor": 4}), ("Saturation", (3,), {"factor": 0.2}),
    ("Sharpness", (3,), {"factor": 0.2}), ("Shear", (3,), {"x_factor": 0.2}),
]
RECIPES += [
    Recipe(f"Random{kind}", (4,), partial(augmentation, f"Random{kind}", **options), releases)
    for kind, releases, options in AUGMENTATIONS]
