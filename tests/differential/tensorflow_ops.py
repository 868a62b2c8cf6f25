"""Functions of TensorFlow's ops. The seed picks a recipe, which may run in a branch or a call."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from tests.differential import tensorflow_arrays, tensorflow_images, tensorflow_math
from tests.differential.case import Case, Unusable
from tests.differential.tensorflow_draw import STORABLE, Draw, Recipe
from tests.differential.tensorflow_export import (Output, Tensor, convert_saved_model, np, record,
                                                  tensor_of, tf)

RECIPES = tensorflow_math.RECIPES + tensorflow_arrays.RECIPES + tensorflow_images.RECIPES
COUNT = 12 * len(RECIPES)

Branch = Callable[[], list[Tensor]]
# Each takes the branch to run, another of the same dtypes, and an int32 input that is 1.
SETTINGS: dict[str, Callable[[Branch, Branch, Tensor], Any]] = {
    "at the top": lambda taken, other, one: taken(),
    "in a call": lambda taken, other, one: tf.function(taken, autograph=False)(),
    "in a true branch": lambda taken, other, one: tf.cond(one > 0, taken, other),
    "in a false branch": lambda taken, other, one: tf.cond(one < 0, other, taken),
    "in nested branches": lambda taken, other, one: tf.cond(
        one > 0, lambda: tf.cond(one > 1, other, tf.function(taken, autograph=False)), other),
    "in a case": lambda taken, other, one: tf.switch_case(one, [other, taken, other]),
    "in the default case": lambda taken, other, one: tf.switch_case(one - 5, [other, taken]),
}


def generate(seed: int, folder: Path) -> Case:
    return follow(RECIPES[seed % len(RECIPES)], seed, folder)


def follow(recipe: Recipe, seed: int, folder: Path) -> Case:
    d = Draw([seed, 0])
    setting = d.pick(*SETTINGS) if d.flag() else "at the top"
    keep_functions, free_sizes = d.flag(), d.flag(0.3)

    def run(*arguments: Tensor) -> list[Output]:
        return list(recipe(Draw([seed, 1], arguments[1:])))

    first = Draw([seed, 1])
    try:
        samples = [tensor_of(output) for output in recipe(first)]
        inputs = {f"x{i}": x for i, x in enumerate([np.int32(1), *first.inputs])}
        case = record(f"{recipe.__name__} {setting}", run, inputs, d.rng)
    except tf.errors.OpError as error:
        raise Unusable(f"{recipe.__name__}: {error.message}") from error

    def traced(*arguments: Tensor) -> dict[str, Tensor]:
        def zeros() -> list[Tensor]:
            """Grappler folds these, and leaves only a control edge to tie them to the branch."""
            zero = tf.zeros_like(-arguments[0])
            return [tf.cast(zero if y.dtype.name in STORABLE else arguments[0], y.dtype)
                    for y in samples]

        outputs = SETTINGS[setting](lambda: list(map(tensor_of, run(*arguments))), zeros,
                                    arguments[0])
        return {f"y{i:02}": y for i, y in enumerate(tf.nest.flatten(outputs))}

    specs = [tf.TensorSpec([None, *x.shape[1:]] if free_sizes and x.ndim > 1 else x.shape,
                           x.dtype, name) for name, x in inputs.items()]
    module = tf.Module()
    module.serve = tf.function(traced, input_signature=specs, autograph=False)
    convert_saved_model(lambda path: tf.saved_model.save(module, path, module.serve), folder,
                        keep_functions)
    return case
