"""Random Keras models: chains of recipes, with branches, shared layers and nested models.

The seeds take the recipes in turn for the first step, so that a full run covers them all.
"""

import math
import random
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from tests.differential import keras_layers, keras_operations, keras_sequences
from tests.differential.case import Case, Unusable
from tests.differential.keras_builder import ANY_RANK, Builder, Layer, Recipe, Tensor
from tests.differential.keras_export import Model, export, randomize, served_name

LARGEST_TENSOR = 600
ATTEMPTS = 20


def small_stack(b: Builder, x: Tensor) -> list[Layer]:
    """Layers that keep the shape. Several are of one class, as an archive tells those by place."""
    width, layers = x.shape[-1], b.layers
    makers = [lambda: layers.Dense(width, activation="tanh"), layers.BatchNormalization,
              layers.LayerNormalization, lambda: layers.Dropout(0.2)]
    if len(x.shape) == 3:
        makers.append(lambda: layers.GRU(width, return_sequences=True))
    return [b.rng.choice(makers)() for _ in range(b.size())] + [makers[0]()]


def chained(layers: Sequence[Layer], x: Tensor) -> Tensor:
    for layer in layers:
        x = layer(x)
    return x


def nested_model(b: Builder, x: Tensor, layers: Sequence[Layer]) -> Model:
    entry = b.keras.Input(x.shape[1:])
    if b.chance():
        return b.keras.Sequential([entry] * b.chance() + list(layers))
    return b.keras.Model(entry, chained(layers, entry))


def nested(b: Builder, x: Tensor) -> Tensor:
    layers = small_stack(b, x)
    if b.chance(0.4):
        layers.insert(b.size(0, len(layers)), nested_model(b, x, small_stack(b, x)))
    return nested_model(b, x, layers)(x)


def nested_pair(b: Builder, x: Tensor) -> Tensor:
    """Two inputs and two outputs, in lists or in dictionaries that are not in order."""
    p, q = b.keras.Input(x.shape[1:]), b.keras.Input(x.shape[1:])
    u, v = b.layers.Subtract()([chained(small_stack(b, x), p), q]), b.layers.Dense(2)(q)
    if b.chance():
        return b.first(b.keras.Model([p, q], [u, v])([x, b.like(x)]))
    results = b.keras.Model({"z": p, "a": q}, {"y": u, "b": v})({"a": b.like(x), "z": x})
    return b.first([results["y"], results["b"]])


def shared(b: Builder, x: Tensor) -> Tensor:
    layers = small_stack(b, x)
    twice = nested_model(b, x, layers) if b.chance() else layers[-1]
    once = twice(x)
    b.extras += [once] * b.chance()
    y = twice(b.layers.Dense(x.shape[-1])(once))
    b.renamed.append((y, f"{twice.name}@1"))
    return y


def shared_across_models(b: Builder, x: Tensor) -> Tensor:
    layers = small_stack(b, x)
    steps = [nested_model(b, x, layers), layers[-1], b.layers.Dense(x.shape[-1])]
    return b.layers.Activation("tanh")(chained(b.rng.sample(steps, 3), x))


def namesakes(b: Builder, x: Tensor) -> Tensor:
    """Models whose layers have the same names, and other weights."""
    towers = [b.keras.Sequential([b.layers.Dense(3, name="head"), b.layers.Dense(3, name="tail")])
              for _ in range(2)]
    return b.layers.Subtract()([tower(x) for tower in towers])


STRUCTURES = [Recipe(recipe.__name__, ANY_RANK, recipe)
              for recipe in (nested, nested_pair, shared, shared_across_models, namesakes)]
MERGES = [recipe for recipe in keras_layers.RECIPES
          if recipe.name in ("Add", "Multiply", "Maximum", "Concatenate")]
# A later step comes from any of these with equal chance, which favours masks and structure.
FAMILIES = [keras_layers.RECIPES, keras_layers.RECIPES, keras_sequences.RECIPES,
            keras_operations.RECIPES, STRUCTURES + MERGES]
ALL_RECIPES = keras_layers.RECIPES + keras_sequences.RECIPES + keras_operations.RECIPES + STRUCTURES


def attempt(b: Builder, recipe: Recipe, x: Tensor) -> Tensor | None:
    """None if the options do not suit the tensor."""
    extras = list(b.extras)
    try:
        y = recipe.apply(b, x)
        sizes = y.shape[1:]
        if sizes and None not in sizes and 1 < math.prod(sizes) <= LARGEST_TENSOR:
            return y
    except (ValueError, TypeError):
        pass
    b.extras = extras
    return None


def start(b: Builder, recipe: Recipe) -> Tensor:
    """Applies it to a new input."""
    for _ in range(ATTEMPTS):
        if (y := attempt(b, recipe, b.fresh(b.rng.choice(recipe.ranks)))) is not None:
            return y
    raise Unusable(f"Keras builds no {recipe.name}")


def grow(b: Builder, first: Recipe, names: list[str]) -> Tensor:
    x = start(b, first)
    names.append(first.name)
    for _ in range(b.size(1, 4)):
        fitting = [recipe for recipe in b.rng.choice(FAMILIES)
                   if len(x.shape) in recipe.ranks and b.release in recipe.releases]
        recipe = b.rng.choice(fitting) if fitting else None
        if recipe and (y := attempt(b, recipe, x)) is not None:
            b.extras += [x] * b.chance(0.2)
            x = y
            names.append(recipe.name)
    if len(x.shape) == 3 and b.chance(0.6):
        # Shows whether a mask has come this far, and which.
        b.extras.append(b.layers.SimpleRNN(2, return_sequences=True)(x))
    return x


def ancestors(outputs: Sequence[Tensor]) -> set[int]:
    """The ids of all tensors that the outputs depend on."""
    seen: set[int] = set()
    pending = list(outputs)
    while pending:
        y = pending.pop()
        if id(y) not in seen:
            seen.add(id(y))
            layer, call, _ = y._keras_history
            node = layer._inbound_nodes[call]
            pending += node.keras_inputs if hasattr(node, "keras_inputs") else node.input_tensors
    return seen


def functional(b: Builder, last: Tensor) -> Model:
    outputs = list({id(y): y for y in [last, *b.extras]}.values())
    needed = ancestors(outputs)
    used = [i for i, x in enumerate(b.inputs) if id(x) in needed]
    b.inputs, b.data = [b.inputs[i] for i in used], [b.data[i] for i in used]
    return b.keras.Model(b.inputs if len(used) > 1 else b.inputs[0], outputs)


def as_sequential(b: Builder, model: Model) -> Model:
    """The same layers as a Sequential if they form a plain chain, or else the model itself."""
    layers = model.layers[1:]
    calls = [node for layer in layers for node in layer._inbound_nodes]
    steps = len(getattr(model, "operations", model.layers)) - 1
    if len(model.inputs) > 1 or len(model.outputs) > 1 or not len(calls) == len(layers) == steps:
        return model
    try:
        chain = b.keras.Sequential([model.inputs[0], *layers])
    except (ValueError, TypeError, AttributeError, AssertionError):
        return model
    return chain


def new_builder(release: int, seed: int) -> Builder:
    keras: Any = import_module("keras" if release == 3 else "tf_keras")
    keras.backend.clear_session(**({"free_memory": False} if release == 3 else {}))
    keras.utils.set_random_seed(seed)
    b = Builder(keras, random.Random(f"keras {release} {seed}"))
    # Names then need not match the positions in an archive.
    for _ in range(b.size(0, 2)):
        b.layers.Dense(1)
    return b


def generate_random(release: int, ways: Sequence[str], seed: int, folder: Path) -> Case:
    b = new_builder(release, seed)
    b.batch, b.fixed_batch = b.size(1, 3), b.chance(0.25)
    # Only the cpu has float64, so these must stay below the share of models that may be refused.
    b.dtype = "float64" if seed % 40 == 39 else "float32"
    b.keras.mixed_precision.set_global_policy(b.dtype)
    recipes = [recipe for recipe in ALL_RECIPES if release in recipe.releases]
    names: list[str] = []
    model = functional(b, grow(b, recipes[seed % len(recipes)], names))
    outputs = [served_name(b, y) for y in model.outputs]
    if b.chance():
        model = as_sequential(b, model)
    randomize(b, model)
    if b.chance(0.2):
        model.compile("adam", "mse")
        model.optimizer.build(model.trainable_variables)
    return export(b, model, b.rng.choice(ways), ", ".join(names), outputs, folder)
