"""Recurrent layers of Keras 3 and tf-keras, exported as SavedModels, in which they are loops."""

from importlib import import_module
from pathlib import Path

from tests.differential.case import Case
from tests.differential.tensorflow_draw import Draw
from tests.differential.tensorflow_export import convert_saved_model, record

COUNT = 40


def generate(seed: int, folder: Path) -> Case:
    keras = import_module("tf_keras" if seed % 2 else "keras")
    keras.backend.clear_session()
    d, layers, keep_functions = Draw([seed]), keras.layers, seed % 4 > 1
    value, masked = d.values([2, d.integer(2, 5), 2]), d.flag(0.4)
    x = y = keras.Input([d.pick(None, value.shape[1]), 2], name="x")
    if masked:
        value[0, -1] = value[1, 0] = 0
        y = layers.Masking()(x)
    for sequences in [True] * d.flag(0.3) + [d.flag()]:
        layer = d.pick(layers.SimpleRNN, layers.GRU, layers.LSTM, layers.LSTM)(
            2, return_sequences=sequences, go_backwards=d.flag(0.3))
        y = (layers.Bidirectional(layer) if d.flag(0.25) else layer)(y)
    model = keras.Model(x, y)
    for weight in model.weights:
        weight.assign(d.weight(weight.shape))

    names = ", ".join(type(layer).__name__ for layer in model.layers[1:])
    form = "While with functions" if keep_functions else "frames"
    case = record(f"{keras.__name__}: {names} as {form}", lambda x: [model(x, training=False)],
                  {"x": value}, d.rng)
    convert_saved_model(model.export, folder, keep_functions)
    return case
