"""Keras's own application models, with random weights, on small pictures."""

from pathlib import Path
from typing import Any

from tests.differential.case import Case
from tests.differential.keras_builder import Builder, np
from tests.differential.keras_export import Model, export, randomize
from tests.differential.keras_random import new_builder

APPLICATIONS = [(name, release, saved_as)
                for name in ("MobileNetV3Small", "EfficientNetB0", "ResNet50", "ConvNeXtTiny")
                for release in (3, 2) for saved_as in (".keras", ".h5")]
# From an .h5 file, the converter loses the weights of a layer such as "Conv/BatchNorm", whose name
# continues that of another layer.
APPLICATIONS.remove(("MobileNetV3Small", 2, ".h5"))
COUNT = len(APPLICATIONS)
SIDE = 48


def pictures(b: Builder, count: int) -> Any:
    return np.clip(128 + 50 * b.noise(count, SIDE, SIDE, 3), 0, 255)


def calibrate(b: Builder, model: Model) -> None:
    """Gives each BatchNormalization the statistics of some pictures.

    With random statistics, the signal would fade or swell until the result ignored the input.
    """
    for layer in model.layers:
        if isinstance(layer, b.layers.BatchNormalization):
            layer.momentum = 0.0
    model(pictures(b, 16), training=True)
    for layer in model.layers:
        if isinstance(layer, b.layers.BatchNormalization):
            layer.moving_variance.assign(1.2 * layer.moving_variance + 0.01)


def generate(seed: int, folder: Path) -> Case:
    name, release, saved_as = APPLICATIONS[seed]
    b = new_builder(release, seed)
    model = getattr(b.keras.applications, name)(weights=None, input_shape=(SIDE, SIDE, 3),
                                                classes=10, classifier_activation=None)
    randomize(b, model)
    calibrate(b, model)
    b.inputs, b.data = model.inputs, [pictures(b, 1)]
    case = export(b, model, saved_as, name, [model.layers[-1].name], folder)
    # A pixel's gradient is tiny, and would pass for rounding noise. A power of two scales exactly.
    largest = max(abs(gradient).max() for gradient in case.gradients.values())
    for array in [*case.cotangents.values(), *case.gradients.values()]:
        array *= 2.0 ** -round(np.log2(largest))
    return case
