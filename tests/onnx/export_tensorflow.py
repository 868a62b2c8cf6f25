"""Exports Keras models and TensorFlow functions, and records what TensorFlow makes of some inputs.

A Keras model is exported by its own export() and by tf2onnx. See records.py for the folders.
"""

import argparse
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnx
import tensorflow as tf
import tf2onnx
from keras import layers

from tests.onnx.client import Arrays
from tests.onnx.records import SIZES, save

Model = Any
Tensor = Any

WIDTH = 6
SERIES, PICTURES = (None, WIDTH), (32, 32, 3)  # the shape of one example


def stack(*made: Any) -> Callable[[Tensor], Tensor]:
    return lambda x: keras.Sequential(list(made))(x)


def convolutional(x: Tensor) -> Tensor:
    x = layers.Conv2D(8, 3, strides=2, padding="same", activation="swish")(x)
    y = stack(layers.SeparableConv2D(8, 3, padding="same", dilation_rate=2),
              layers.BatchNormalization(), layers.ReLU(6), layers.MaxPooling2D(3, 2, "same"),
              layers.Conv2DTranspose(8, 3, 2, "same"))(x)
    return stack(layers.UpSampling2D(interpolation="bilinear"), layers.GroupNormalization(2),
                 layers.AveragePooling2D(3, 2, "same"), layers.GlobalAveragePooling2D(),
                 layers.Dense(5, activation="softmax"))(x + y)


def attention(x: Tensor) -> Tensor:
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(x, x, use_causal_mask=True))
    return stack(layers.Conv1D(8, 3, padding="causal", activation="mish"), layers.Dense(3))(x)


def lstm(x: Tensor) -> Tensor:
    return stack(layers.Bidirectional(layers.LSTM(8, return_sequences=True)), layers.LSTM(4))(x)


def gru(x: Tensor) -> Tensor:
    return stack(layers.GRU(8, return_sequences=True),
                 layers.GRU(5, reset_after=False, go_backwards=True, return_sequences=True),
                 layers.SimpleRNN(4))(x)


def mobilenet(x: Tensor) -> Tensor:
    model = keras.applications.MobileNetV2(PICTURES, 0.35, include_top=False, weights=None)
    for layer in model.layers:  # with the initial statistics its values fade to nothing
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0
    model(np.random.randn(64, *PICTURES), training=True)
    return model(x)


class Looping(tf.Module):  # type: ignore[misc]
    """Gives one of the functions below a weight."""

    def __init__(self, loop: Callable[[Tensor, Tensor], Tensor]) -> None:
        super().__init__()
        self.loop, self.weight = loop, tf.Variable(tf.random.normal((WIDTH, WIDTH)) / 3)

    def __call__(self, x: Tensor) -> Tensor:
        return self.loop(x, self.weight)


def tf_while(x: Tensor, w: Tensor) -> Tensor:
    return tf.while_loop(lambda x: tf.reduce_mean(tf.abs(x)) < 5,
                         lambda x: [1.3 * x + tf.tanh(x @ w)], [x])[0]


def tf_scan(x: Tensor, w: Tensor) -> Tensor:
    return tf.scan(lambda state, row: tf.tanh(row + state @ w), tf.transpose(x, (1, 0, 2)),
                   tf.zeros_like(x[:, 0]))


def tf_branches(x: Tensor, w: Tensor) -> Tensor:
    """The data choose a branch at each step."""
    def step(t: Tensor, state: Tensor) -> list[Tensor]:
        row = x[:, t]
        return [t + 1, tf.cond(tf.reduce_sum(row) > 0, lambda: tf.tanh(row + state @ w),
                               lambda: state * tf.sigmoid(row))]

    return tf.while_loop(lambda t, _: t < tf.shape(x)[1], step, [0, x[:, 0]])[1]


def functional(formula: Callable[[Tensor], Tensor], shape: tuple[int | None, ...]) -> Model:
    x = keras.Input(shape, name="x")
    return keras.Model(x, formula(x))


MODELS: dict[str, tuple[Callable[[], Model], tuple[int | None, ...]]] = {
    **{f"keras_{formula.__name__}": (partial(functional, formula, shape), shape)
       for formula, shape in [(convolutional, PICTURES), (mobilenet, PICTURES), (attention, SERIES),
                              (lstm, SERIES), (gru, SERIES)]},
    **{loop.__name__: (partial(Looping, loop), SERIES)
       for loop in (tf_while, tf_scan, tf_branches)},
}


def match_weights(model: Model, graph: Any) -> dict[str, tuple[Any, tuple[int, ...]]]:
    """Some initialisers with their variables, and the order that the exporter gave their axes."""
    by_content = {}
    for variable in model.trainable_variables:
        value = variable.numpy()
        for order in [(3, 2, 0, 1), tuple(range(value.ndim))][value.ndim != 4:]:
            if value.ndim > 1:
                by_content[value.transpose(order).tobytes()] = (variable, order)
    return {weight.name: found for weight in graph.initializer
            if (found := by_content.get(onnx.numpy_helper.to_array(weight).tobytes()))}


def differentiate(model: Model, graph: Any, x: Tensor) -> dict[str, Arrays]:
    weights = match_weights(model, graph)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = model(x)
    dy = tf.random.normal(y.shape)
    dx, *slopes = tape.gradient(y, [x, *(variable for variable, _ in weights.values())], dy,
                                unconnected_gradients="zero")
    shapes = {weight.name: tuple(weight.dims) for weight in graph.initializer}
    gradients = {name: slope.numpy().transpose(order).reshape(shapes[name])
                 for (name, (_, order)), slope in zip(weights.items(), slopes)}
    given, result = graph.input[0].name, graph.output[0].name
    return {"input": {given: x.numpy()}, "output": {result: y.numpy()},
            "cotangent": {result: dy.numpy()}, "gradient": {given: dx.numpy(), **gradients}}


def make_case(name: str, exporter: str, folder: Path) -> None:
    keras.utils.set_random_seed(0)
    build, shape = MODELS[name]
    model, path = build(), str(folder / "model.onnx")
    signature = [tf.TensorSpec((None, *shape), name="x")]
    examples = [tf.random.normal((batch, *(size or length for size in shape)))
                for batch, length in SIZES]
    model(examples[0])
    if exporter == "keras":
        model.export(path, format="onnx", input_signature=signature, verbose=False)
    else:
        tf2onnx.convert.from_function(tf.function(lambda x: model(x)), signature, output_path=path)
    graph = onnx.load(path).graph
    for (batch, length), x in zip(SIZES, examples):
        save(folder / f"{batch}x{length}.npz", differentiate(model, graph, x))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets the cases that it lacks")
    parser.add_argument("names", nargs="*", default=list(MODELS))
    options = parser.parse_args()
    for name in options.names:
        for exporter in ["tf2onnx", "keras"][:1 + name.startswith("keras")]:
            folder, draft = options.folder / f"{name}.{exporter}", options.folder / ".draft"
            if not folder.exists():
                shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir(parents=True)
                make_case(name, exporter, draft)
                draft.rename(folder)


if __name__ == "__main__":
    main()
