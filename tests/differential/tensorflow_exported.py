"""Models of Keras 3 and tf-keras, exported as SavedModels. The converter fuses their layers."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from tests.differential.case import Case
from tests.differential.tensorflow_draw import Draw
from tests.differential.tensorflow_export import Tensor, convert_saved_model, record, tf

COUNT = 160

Layers = Any  # the module
Block = Callable[[Draw, Layers, Tensor], Tensor]

ACTIVATIONS = ("linear relu relu6 elu selu gelu swish mish tanh sigmoid hard_sigmoid softplus "
               "softsign softmax").split()


def activation(d: Draw) -> str:
    return d.pick(*ACTIVATIONS, "relu", "linear", "linear")


def convolution(d: Draw, layers: Layers, x: Tensor) -> Tensor:
    kind = d.pick("Conv", "Conv", "DepthwiseConv", "SeparableConv", "Conv{}Transpose")
    rank, transposed = f"{len(x.shape) - 2}D", "Transpose" in kind
    options = {"kernel_size": d.integer(1, 3), "padding": "same", "use_bias": d.flag(0.7),
               "activation": activation(d)}
    if "Depth" in kind:
        options["depth_multiplier"] = d.integer(1, 2)
    else:
        options["filters"] = d.integer(2, 4)
    if d.flag(0.3):
        options["strides"] = 2 if not transposed or x.shape[1] < 5 else 1
    elif d.flag(0.2) and kind == "Conv":
        options["dilation_rate"] = 2
    elif d.flag(0.4) and kind == "Conv" and x.shape[-1] % 3 == 0:
        options |= {"groups": 3, "filters": 6}
    return getattr(layers, kind.format(rank) if transposed else kind + rank)(**options)(x)


def dense(d: Draw, layers: Layers, x: Tensor) -> Tensor:
    return layers.Dense(d.integer(3, 5), activation(d), use_bias=d.flag(0.8))(x)


def normalisation(d: Draw, layers: Layers, x: Tensor) -> Tensor:
    options = {"epsilon": d.pick(0.01, 0.1), "center": d.flag(0.8), "scale": d.flag(0.8)}
    return d.pick(layers.BatchNormalization(**options), layers.BatchNormalization(**options),
                  layers.LayerNormalization(**options), layers.GroupNormalization(1, **options))(x)


def nonlinearity(d: Draw, layers: Layers, x: Tensor) -> Tensor:
    # Without the scaling, the converter would fuse a PReLU into a node that others read too.
    return d.pick(layers.PReLU(), layers.LeakyReLU(0.15), layers.ELU(0.7), layers.ReLU(1.5, 0.1),
                  layers.Softmax(1), layers.Dropout(0.5))(layers.Rescaling(1.5, 0.1)(x))


def resampling(d: Draw, layers: Layers, x: Tensor) -> Tensor:
    rank = f"{len(x.shape) - 2}D"
    choices = [getattr(layers, f"{kind}Pooling{rank}")(2, d.integer(1, 2), "same")
               for kind in ("Max", "Average")]
    choices.append(getattr(layers, f"ZeroPadding{rank}")(1))
    if x.shape[1] < 5:
        choices.append(getattr(layers, f"UpSampling{rank}")(2))
    if rank == "2D":
        choices.append(layers.Resizing(*d.shape(2, 2, 6), d.pick("bilinear", "nearest", "bicubic")))
    return d.pick(*choices)(x)


def residual(d: Draw, layers: Layers, x: Tensor) -> Tensor:
    y = layers.Dense(x.shape[-1], activation(d))(normalisation(d, layers, x))
    merge = d.pick(layers.Add, layers.Add, layers.Multiply, layers.Average, layers.Maximum,
                   layers.Subtract, layers.Concatenate)
    return layers.Activation(activation(d))(merge()([y, x]))


def attention(d: Draw, layers: Layers, x: Tensor) -> Tensor:
    if d.flag(0.3):
        layer = d.pick(layers.Attention, layers.AdditiveAttention)()
        return layer([x, x], use_causal_mask=d.flag())
    return layers.MultiHeadAttention(2, 2)(x, x, use_causal_mask=d.flag())


def recurrence(d: Draw, layers: Layers, x: Tensor) -> Tensor:
    """Unrolled. tensorflow_recurrent.py has them as loops."""
    layer = d.pick(layers.SimpleRNN, layers.GRU, layers.LSTM)(
        2, return_sequences=True, unroll=True, go_backwards=d.flag())
    return layer(layers.AveragePooling1D(3, padding="same")(x))


ANYWHERE: list[Block] = [dense, normalisation, nonlinearity, residual]
BLOCKS: dict[int, list[Block]] = {
    2: ANYWHERE,
    3: [*ANYWHERE, convolution, resampling, attention, attention, recurrence],
    4: [*ANYWHERE, convolution, convolution, convolution, normalisation, resampling],
}


def generate(seed: int, folder: Path) -> Case:
    keras = import_module("tf_keras" if seed % 2 else "keras")
    keras.backend.clear_session()
    d, layers = Draw([seed]), keras.layers
    rank = d.pick(2, 3, 3, 4, 4)
    shape, tokens = [2, *d.shape(rank - 2, 3, 5)[:rank - 2], 3], rank == 3 and d.flag(0.3)
    value = d.values(shape[:2], "int32", 0, 6) if tokens else d.values(shape)
    x = y = keras.Input(value.shape[1:], dtype=value.dtype.name, name="x")
    if tokens:
        y = layers.Embedding(7, 3)(x)
    for _ in range(d.integer(2, 4)):
        y = d.pick(*BLOCKS[rank])(d, layers, y)
    if rank > 2 and d.flag():
        pool = d.pick("Flatten", f"GlobalAveragePooling{rank - 2}D", f"GlobalMaxPooling{rank - 2}D")
        y = dense(d, layers, getattr(layers, pool)()(y))
    model = keras.Model(x, y)
    for weight in model.weights:
        weight.assign(d.weight(weight.shape, 0.25 if "variance" in weight.name else -1))

    names = ", ".join(type(layer).__name__ for layer in model.layers[1:])
    case = record(f"{keras.__name__}: {names}", lambda x: [model(x, training=False)], {"x": value},
                  d.rng)
    exports = keras.__name__ == "keras" or d.flag()
    convert_saved_model(model.export if exports else lambda path: tf.saved_model.save(model, path),
                        folder, keep_functions=d.flag())
    return case
