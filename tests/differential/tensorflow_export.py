"""Converts a SavedModel to a graph model, and records what TensorFlow computes."""

import contextlib
import io
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from tests.differential.case import Array, Case
from tests.differential.converter import convert

np = import_module("numpy")
tf = import_module("tensorflow")

Tensor = Any
Rng = Any  # a generator of numpy.random


@dataclass
class ValueOnly:
    """An output for which TensorFlow's gradient is absent, or is not the derivative."""

    tensor: Tensor


Output = Tensor | ValueOnly


def tensor_of(output: Output) -> Tensor:
    return output.tensor if isinstance(output, ValueOnly) else output


def differentiable(output: Output) -> bool:
    return not isinstance(output, ValueOnly) and output.dtype in (tf.float32, tf.float64)


def record(description: str, function: Callable[..., Sequence[Output]], inputs: dict[str, Array],
           rng: Rng) -> Case:
    """Runs the function eagerly, so that no rewrite of its graph has a part in the values.

    The converter names a signature's outputs Identity, Identity_1 and so on.
    """
    tensors = {name: tf.constant(value) for name, value in inputs.items()}
    watched = {name: tensor for name, tensor in tensors.items() if differentiable(tensor)}
    with tf.GradientTape() as tape:
        tape.watch(watched)
        outputs = {f"Identity_{i}" if i else "Identity": output
                   for i, output in enumerate(function(*tensors.values()))}
    case = Case(description, inputs,
                {name: np.asarray(tensor_of(y)) for name, y in outputs.items()})
    targets = {name: tensor_of(y) for name, y in outputs.items() if differentiable(y)}
    if targets and watched:
        case.cotangents = {name: np.asarray(rng.integers(-8, 9, y.shape) / 8, y.dtype.name)
                           for name, y in targets.items()}
        gradients = tape.gradient(
            list(targets.values()), watched, list(map(tf.constant, case.cotangents.values())),
            unconnected_gradients="zero")
        case.gradients = {name: np.asarray(tf.convert_to_tensor(gradient))
                          for name, gradient in gradients.items()}
    return case


def convert_saved_model(save: Callable[[str], object], folder: Path, keep_functions: bool) -> None:
    """With `keep_functions` a condition stays an If, and does not become Switch and Merge."""
    with tempfile.TemporaryDirectory() as scratch:
        with contextlib.redirect_stdout(io.StringIO()):
            save(scratch)
        # The check is for the ops of TensorFlow.js, which are fewer.
        convert("tf_saved_model", Path(scratch), folder, "--skip_op_check",
                *(["--control_flow_v2", "true"] if keep_functions else []))
