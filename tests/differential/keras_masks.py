"""Random models that take a masked sequence through some layers, and show its mask after each."""

from pathlib import Path

from tests.differential import keras_sequences
from tests.differential.case import Case
from tests.differential.keras_export import export, randomize, served_name
from tests.differential.keras_random import (ALL_RECIPES, STRUCTURES, attempt, functional,
                                             new_builder)

COUNT = 160
NAMES = """Dense EinsumDense Embedding BatchNormalization LayerNormalization GroupNormalization
    RMSNormalization UnitNormalization Normalization Rescaling Identity Activation ReLU PReLU
    Dropout SpatialDropout1D GaussianNoise AlphaDropout ActivityRegularization LayerScale Add
    Subtract Multiply Average Maximum Minimum Concatenate Conv1D""".split()
RECIPES = [recipe for recipe in ALL_RECIPES if 3 in recipe.ranks
           and (recipe.name in NAMES or recipe in keras_sequences.RECIPES + STRUCTURES)]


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
