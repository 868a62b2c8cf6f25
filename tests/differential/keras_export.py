"""Turns a Keras model into a case: it fills the weights, runs the model, saves and converts it."""

import logging
import tempfile
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

from tests.differential.case import Array, Case, Unusable
from tests.differential.converter import convert
from tests.differential.keras_builder import Builder, Tensor, np

tf: Any = import_module("tensorflow")
Model = Any

# The file's name and the converter's input format, for each way to save a model.
SAVED_AS = {".keras": ("model.keras", "keras_keras"), ".h5": ("model.h5", "keras"),
            "SavedModel": ("saved", "keras_saved_model")}

# Keras warns of each mask that a layer drops, and of each file in an older format.
warnings.simplefilter("ignore")
logging.disable(logging.WARNING)


def randomize(b: Builder, model: Model) -> None:
    """No weight keeps its initial value, since ones and zeros would hide a mix-up."""
    for weight in model.weights:
        name, shape = weight.name.split("/")[-1], tuple(weight.shape)
        if "float" not in str(weight.dtype) or "state" in name:
            continue
        values = b.noise(*shape)
        if "variance" in name or "stddev" in name:
            values = 0.5 + abs(values)
        elif "kernel" in name:
            values /= np.sqrt(np.prod(shape[:-1]))
        elif "gamma" in name:
            values = 1 + 0.3 * values
        else:
            values *= 0.5
        weight.assign(values.astype(weight.numpy().dtype))
    for layer in model.layers:
        if isinstance(layer, b.layers.Normalization):
            layer.finalize_state()  # it works from copies of its weights


def served_name(b: Builder, y: Tensor) -> str:
    layer, _, output = y._keras_history
    name = next((name for tensor, name in b.renamed if tensor is y), layer.name)
    return f"{name}:{output}" if output else str(name)


def run(b: Builder, model: Model, inputs: dict[str, Array], outputs: list[str],
        description: str) -> Case:
    given = {name: tf.constant(values) for name, values in inputs.items()}
    floats = {name: x for name, x in given.items() if x.dtype.is_floating}
    with tf.GradientTape() as tape:
        tape.watch(floats)
        listed = list(given.values())
        results = tf.nest.flatten(model(listed if len(listed) > 1 else listed[0], training=False))
        named = dict(zip(outputs, results, strict=True))
        cotangents = {name: b.noise(*y.shape).astype(y.dtype.name)
                      for name, y in named.items() if y.dtype.is_floating}
        loss = tf.add_n([tf.cast(tf.reduce_sum(named[name] * dy), "float64")
                         for name, dy in cotangents.items()])
    gradients = tape.gradient(loss, floats, unconnected_gradients="zero")
    case = Case(description, inputs, {name: y.numpy() for name, y in named.items()}, cotangents,
                {name: tf.convert_to_tensor(dx).numpy() for name, dx in gradients.items()})
    if not all(np.isfinite(x).all() for x in [*case.outputs.values(), *case.gradients.values()]):
        raise Unusable("the framework's values are not finite")
    return case


def export(b: Builder, model: Model, saved_as: str, description: str, outputs: list[str],
           folder: Path) -> Case:
    """The model's inputs are the builder's. It is saved before it runs, and so moves its states."""
    file, input_format = SAVED_AS[saved_as]
    inputs = {x._keras_history[0].name: values for x, values in zip(b.inputs, b.data, strict=True)}
    description = f"{b.keras.__name__} as {saved_as}: {description}"
    with tempfile.TemporaryDirectory() as scratch:
        try:
            model.save(Path(scratch) / file)
            case = run(b, model, inputs, outputs, description)
        except Exception as error:
            raise Unusable(f"{description}: {type(error).__name__}: {error}") from error
        convert(input_format, Path(scratch) / file, folder, "--output_format", "tfjs_layers_model")
    return case
