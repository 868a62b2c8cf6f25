"""Small models, each built around some ways to be wrong. These are the recorded Keras cases."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from tests.differential import keras_operations
from tests.differential.case import Case
from tests.differential.keras_builder import VOCABULARY, Builder, Recipe, Tensor
from tests.differential.keras_export import export, randomize, served_name
from tests.differential.keras_random import ALL_RECIPES, functional, new_builder, start

Scenario = Callable[[Builder], list[Tensor]]
OPERATION_PARTS = 4


def side_by_side(recipes: list[Recipe], b: Builder) -> list[Tensor]:
    b.largest = 3
    return [start(b, recipe) for recipe in recipes if b.release in recipe.releases]


def named(*names: str) -> Scenario:
    return partial(side_by_side, [recipe for recipe in ALL_RECIPES if recipe.name in names])


def operations(part: int, b: Builder) -> list[Tensor]:
    recipes = [recipe for recipe in keras_operations.RECIPES if b.release in recipe.releases]
    return side_by_side(recipes[part::OPERATION_PARTS], b)


def archive(b: Builder) -> list[Tensor]:
    """Names that are each other's places, a layer that two models share, and mere namesakes."""
    x, layers = b.floats([2]), b.layers
    both = layers.Dense(2, name="both")
    y = layers.Dense(2, name="dense")(layers.Dense(2, name="dense_1")(x))
    for _ in range(2):
        y = b.keras.Sequential([layers.Dense(2, name="head"), layers.BatchNormalization()])(y)
    y = both(b.keras.Sequential([both, layers.Dense(2, name="inner")])(y))
    cell, sequence = layers.SimpleRNNCell(2), layers.RepeatVector(2)(y)
    sequence = layers.RNN(cell, return_sequences=True)(sequence)
    return [layers.Dense(2, name="last")(layers.RNN(cell)(sequence))]


def steps(b: Builder, x: Tensor) -> Tensor:
    """Shows the mask of x."""
    return b.layers.SimpleRNN(1, return_sequences=True)(x)


def merged_masks(b: Builder) -> list[Tensor]:
    x, y, bare, layers = b.masked(5, 2), b.masked(5, 2), b.floats([5, 2]), b.layers
    merges = [layers.Add()([x, y]), layers.Add()([x, bare]), layers.Multiply()([x, y]),
              layers.Maximum()([x, y]), layers.Concatenate()([x, y]), layers.Identity()(x),
              layers.Rescaling(2.0)(x)]
    return [layers.GlobalAveragePooling1D()(x), *(steps(b, merged) for merged in merges)]


def recurrent_masks(b: Builder) -> list[Tensor]:
    x, layers, all_steps = b.masked(5, 2), b.layers, {"return_sequences": True}
    backward = layers.GRU(2, go_backwards=True, unroll=True, name="own", **all_steps)
    words = layers.TimeDistributed(layers.Embedding(VOCABULARY, 2, mask_zero=True))(b.tokens(2, 3))
    pixels = b.noise(b.batch, 2, 2, 3) * b.flags(2, 2, 3)
    frames = layers.Masking()(b.input_for(pixels[..., None]))
    return [layers.ConvLSTM2D(1, 2, padding="same")(frames),
            layers.GRU(2, **all_steps)(x, initial_state=b.floats([2])),
            steps(b, layers.Bidirectional(layers.LSTM(2, **all_steps))(x)),
            layers.Bidirectional(layers.SimpleRNN(2, **all_steps), backward_layer=backward)(x),
            layers.SimpleRNN(2)(b.floats([5, 2]), mask=b.input_for(b.flags(5))),
            layers.TimeDistributed(layers.SimpleRNN(2))(words)]


def details(b: Builder) -> list[Tensor]:
    layers, short = b.layers, b.input_for(b.noise(b.batch, 3) * 1e-5)
    dense = layers.Dense(3)
    results = [layers.Dot(1, normalize=True)([short, b.floats([3])]), dense(b.floats([4])),
               layers.UpSampling2D(2, interpolation="bilinear")(b.floats([2, 3, 1])),
               layers.Softmax(None)(b.floats([2, 2]))]
    if b.is_3:
        dense.enable_lora(2, lora_alpha=5)
    return results


def stateful(b: Builder) -> list[Tensor]:
    b.fixed_batch = True
    x = b.floats([3, 2])
    return [b.layers.LSTM(2, stateful=True)(x),
            b.layers.Bidirectional(b.layers.GRU(2, stateful=True))(x)]


def training_argument(b: Builder) -> list[Tensor]:
    """Keras 3 keeps it for the later layers. Here none of those that get True would differ."""
    layers = b.layers
    y = layers.BatchNormalization(trainable=False)(b.floats([3, 2]), training=True)
    y = layers.BatchNormalization(trainable=False)(steps(b, y))
    y = layers.SimpleRNN(2, dropout=0.5, return_sequences=True)(y, training=False)
    entry = b.keras.Input(y.shape[1:])
    inner = b.keras.Model(entry, layers.Dense(2)(entry, training=False))
    return [layers.BatchNormalization()(layers.Dropout(0.5)(inner(y, training=True)))]


ATTENTION = named("MultiHeadAttention", "GroupQueryAttention", "Attention", "AdditiveAttention",
                  "transformer block")
NEWER_LAYERS = named("EinsumDense", "GroupNormalization", "RMSNormalization", "LayerScale",
                     "ConvLSTM1D", "ConvLSTM3D")

IN_BOTH: list[tuple[str, Scenario, str]] = [
    ("archive", archive, ".keras"), ("merged masks", merged_masks, ".h5"),
    ("recurrent masks", recurrent_masks, ".h5"), ("details", details, ".h5"),
    ("stateful", stateful, ".keras"), ("attention", ATTENTION, ".keras"),
]
IN_BOTH += [(f"operations {n}", partial(operations, n), ".h5") for n in range(OPERATION_PARTS)]
SCENARIOS = [(title, scenario, release, saved_as)
             for title, scenario, saved_as in IN_BOTH for release in (3, 2)]
SCENARIOS += [("newer layers", NEWER_LAYERS, 3, ".keras"),
              ("attention", ATTENTION, 2, "SavedModel"),
              ("the argument training", training_argument, 3, ".keras")]
COUNT = len(SCENARIOS)


def generate(seed: int, folder: Path) -> Case:
    title, scenario, release, saved_as = SCENARIOS[seed]
    b = new_builder(release, seed)
    last, *others = scenario(b)
    b.extras += others
    model = functional(b, last)
    randomize(b, model)
    return export(b, model, saved_as, title, [served_name(b, y) for y in model.outputs], folder)
