"""Saves a TensorFlow function as a SavedModel, converts that, and records TensorFlow's values."""

import json
import tempfile
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from tests.differential.case import Array, Case, Unusable
from tests.differential.converter import convert

np = import_module("numpy")
tf = import_module("tensorflow")

Tensor = Any
Rng = Any  # a generator of numpy.random
Function = Callable[..., Sequence[Tensor]]


def differentiable(tensor: Tensor) -> bool:
    return bool(tensor.dtype in (tf.float32, tf.float64))


def record(description: str, function: Function, inputs: dict[str, Array],
           rng: Rng) -> Case:
    """The outputs of a converted signature are Identity, Identity_1 and so on, in its order."""
    tensors = {name: tf.constant(value) for name, value in inputs.items()}
    watched = {name: tensor for name, tensor in tensors.items() if differentiable(tensor)}
    with tf.GradientTape() as tape:
        tape.watch(watched)
        outputs = {f"Identity_{i}" if i else "Identity": output
                   for i, output in enumerate(function(*tensors.values()))}
    case = Case(description, inputs, {name: np.asarray(y) for name, y in outputs.items()})
    targets = {name: y for name, y in outputs.items() if differentiable(y)}
    if targets and watched:
        case.cotangents = {name: np.asarray(rng.integers(-8, 9, y.shape) / 8, y.dtype.name)
                           for name, y in targets.items()}
        gradients = tape.gradient(
            list(targets.values()), watched, list(map(tf.constant, case.cotangents.values())),
            unconnected_gradients="zero")
        case.gradients = {name: np.asarray(tf.convert_to_tensor(gradient))
                          for name, gradient in gradients.items()}
    return case


def convert_saved_model(save: Callable[[str], object], folder: Path, *flags: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        try:
            save(scratch)
        except (TypeError, ValueError, NotImplementedError) as error:
            raise Unusable(f"it cannot be saved: {error}") from error
        convert("tf_saved_model", Path(scratch), folder, "--skip_op_check", *flags)


def placeholders(folder: Path) -> list[str]:
    nodes = json.loads((folder / "model.json").read_text())["modelTopology"]["node"]
    return [node["name"] for node in nodes if node["op"] == "Placeholder"]
