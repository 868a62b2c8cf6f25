"""The application models of Keras 3 and tf-keras with random weights, as graph models."""

from importlib import import_module
from pathlib import Path

from tests.differential.case import Case
from tests.differential.tensorflow_draw import Draw
from tests.differential.tensorflow_export import convert_saved_model, record

NAMES = ("MobileNetV3Small", "EfficientNetB0", "ResNet50", "ConvNeXtTiny")
COUNT = 2 * len(NAMES)
SHAPE = [32, 32, 3]


def generate(seed: int, folder: Path) -> Case:
    keras = import_module("tf_keras" if seed % 2 else "keras")
    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
    d, name = Draw([seed]), NAMES[seed // 2 % len(NAMES)]
    base = getattr(keras.applications, name)(weights=None, input_shape=SHAPE, include_top=False)
    # With their initial statistics the activations would die out, and any answer would agree.
    # With scales of 1 around 0, such deep networks would amplify float32's rounding past 1e-4.
    for layer in base.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            layer.gamma.assign(d.weight(layer.gamma.shape, 0.25, 0.5))
            layer.beta.assign(d.weight(layer.beta.shape, 0.25, 0.75))
    base(d.values([64, *SHAPE], "float32", 0, 255), training=True)

    x = keras.Input(SHAPE, name="x")
    model = keras.Model(x, base(x))
    case = record(f"{keras.__name__}: {name}", lambda x: [model(x, training=False)],
                  {"x": d.values([1, *SHAPE], "float32", 0, 255)}, d.rng)
    convert_saved_model(model.export, folder, keep_functions=False)
    return case
