"""Random models that take a masked sequence through some layers, and show its mask after each."""

from dataclasses import replace
from pathlib import Path

from tests.differential import keras_sequences
from tests.differential.case import Case
from tests.differential.keras_builder import Builder, Recipe, Tensor
from tests.differential.keras_export import export, randomize, served_name
from tests.differential.keras_random import (ALL_RECIPES, STRUCTURES, attempt, functional,
                                             new_builder)

COUNT = 160
NAMES = """Dense EinsumDense Embedding BatchNormalization LayerNormalization GroupNormalization
    RMSNormalization UnitNormalization Normalization Rescaling Identity Activation ReLU PReLU
    Dropout SpatialDropout1D GaussianNoise AlphaDropout ActivityRegularization LayerScale Add
    Subtract Multiply Average Maximum Minimum Concatenate Conv1D""".split()


def nested_block(b: Builder, x: Tensor) -> Tensor:
    """What the inner model does to the mask of x shows in the sum."""
    entry = b.keras.Input(x.shape[1:])
    inner = b.keras.Model(entry, b.pick(keras_sequences.transformer_block, plain_block)(
        replace(b, extras=[]), entry))
    arguments = {"mask": b.input_for(b.flags(x.shape[1]))} if b.chance() else {}
    return b.layers.Add()([x, inner(x, **arguments)])


def plain_block(b: Builder, x: Tensor) -> Tensor:
    return b.layers.Dense(x.shape[-1])(x)


RECIPES = [recipe for recipe in ALL_RECIPES if 3 in recipe.ranks
           and (recipe.name in NAMES or recipe in keras_sequences.RECIPES + STRUCTURES)]
RECIPES += [Recipe("nested block", (3,), nested_block)] * 5


def generate(seed: int, folder: Path) -> Case:
    b = new_builder(2 + seed % 2, seed)
    x, names = b.masked(4, 3), []
    for _ in range(b.size(2, 4)):
        recipe = b.rng.choice([recipe for recipe in RECIPES if b.release in recipe.releases])
        y = attempt(b, recipe, x)
        if y is not None and len(y.shape) == 3:
            x = y
            names.append(recipe.name)
            b.extras.append(b.layers.GlobalAveragePooling1D()(x))
    model = functional(b, b.layers.SimpleRNN(2, return_sequences=True)(x))
    randomize(b, model)
    outputs = [served_name(b, y) for y in model.outputs]
    return export(b, model, b.pick(".keras", ".h5"), ", ".join(names), outputs, folder)
