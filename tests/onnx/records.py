"""What a framework makes of some inputs to a model that it has exported.

Each export is a folder NAME.EXPORTER with the model and a file BATCHxLENGTH.npz for each size. Its
keys are "input/NAME", "output/NAME", "cotangent/NAME" and "gradient/NAME".
"""

from pathlib import Path

import numpy as np

from tests.onnx.client import Arrays

SIZES = [(2, 11), (1, 7), (3, 33)]  # batch and length; the first is the exporter's example


def save(path: Path, record: dict[str, Arrays]) -> None:
    np.savez(path, **{f"{section}/{name}": x
                      for section, arrays in record.items() for name, x in arrays.items()})


def load(path: Path) -> dict[str, Arrays]:
    record: dict[str, Arrays] = {"input": {}, "output": {}, "cotangent": {}, "gradient": {}}
    for key, array in np.load(path).items():
        section, _, name = key.partition("/")
        record[section][name] = array
    return record
