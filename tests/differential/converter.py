"""The real tensorflowjs_converter. It runs in this process, since it takes seconds to import."""

import contextlib
import io
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

from tests.differential.case import Unusable

# The converter imports this package only to register the ops of decision forests. No case has
# them, and each release of the package demands one exact version of TensorFlow.
FORESTS = "tensorflow_decision_forests"


def convert(input_format: str, source: Path, folder: Path, *flags: str) -> None:
    """As `tensorflowjs_converter --input_format INPUT_FORMAT FLAGS SOURCE FOLDER`."""
    sys.modules.setdefault(FORESTS, ModuleType(FORESTS))
    command = import_module("tensorflowjs.converters.converter")
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            command.convert(["--input_format", input_format, *flags, str(source), str(folder)])
    except Exception as error:
        raise Unusable(f"the converter failed: {type(error).__name__}: {error}") from error
    if not (folder / "model.json").exists():
        raise Unusable("the converter wrote no model")
