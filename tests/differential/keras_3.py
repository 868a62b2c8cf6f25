"""Random models in Keras 3."""

from pathlib import Path

from tests.differential.case import Case
from tests.differential.keras_random import generate_random

COUNT = 450


def generate(seed: int, folder: Path) -> Case:
    return generate_random(3, [".keras", ".h5"], seed, folder)
