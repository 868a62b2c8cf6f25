"""Products and convolutions with the steps after them, converted with oneDNN switched on."""

from pathlib import Path

from tests.differential.case import Case
from tests.differential.tensorflow_images import fusions
from tests.differential.tensorflow_ops import follow

COUNT = 60


def generate(seed: int, folder: Path) -> Case:
    return follow(fusions, seed, folder)
