"""Random models in tf-keras, which is Keras 2."""

from pathlib import Path

from tests.differential.case import Case
from tests.differential.keras_random import generate_random

COUNT = 430
# A SavedModel takes ten times as long as the others, and is converted by way of .h5.
WAYS = [".keras"] * 6 + [".h5"] * 5 + ["SavedModel"]


def generate(seed: int, folder: Path) -> Case:
    return generate_random(2, WAYS, seed, folder)
