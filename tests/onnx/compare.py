"""Serves the models that export.py wrote, and compares outputs and gradients with PyTorch's."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.onnx.client import Arrays, Refused, relative_error, run
from tools.serve import serving

OUTPUT_TOLERANCE, GRADIENT_TOLERANCE = 1e-4, 1e-3  # relative L2


def worst(got: Arrays, wanted: Arrays) -> float:
    return max((relative_error(got[name], x) for name, x in wanted.items()), default=0)


def errors(model_url: str, record: Path) -> tuple[float, float]:
    sections: dict[str, Arrays] = {"input": {}, "output": {}, "cotangent": {}, "gradient": {}}
    for key, array in np.load(record).items():
        section, _, name = key.partition("/")
        sections[section][name] = array
    outputs, gradients = run(model_url, sections["input"], sections["cotangent"],
                             list(sections["gradient"]))
    return worst(outputs, sections["output"]), worst(gradients, sections["gradient"])


def agrees(binary: str, device: str, case: Path, sizes: str) -> bool:
    with tempfile.TemporaryDirectory() as models:
        Path(models, "model").symlink_to(case.resolve())
        with serving(binary, ["--models", models, "--device", device]) as url:
            try:
                found = [errors(f"{url}/v1/models/model", record)
                         for record in sorted(case.glob(f"{sizes}.npz"))]
            except (Refused, RuntimeError) as error:
                print(f"refused {case.name}: {error}", flush=True)
                return False
    output, gradient = np.max(found, axis=0)
    right = output <= OUTPUT_TOLERANCE and gradient <= GRADIENT_TOLERANCE
    print(f"{'right' if right else 'wrong'} {case.name}: outputs {output:.1e}, "
          f"gradients {gradient:.1e}", flush=True)
    return bool(right)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=["*"], help="patterns of architectures")
    parser.add_argument("--sizes", default="*", help="a pattern of BATCHxLENGTH")
    parser.add_argument("--binary", default="build/gradserve")
    parser.add_argument("--device", default="cpu", help="as the server's flag")
    options = parser.parse_intermixed_args()
    cases = sorted(case for name in options.names for case in options.folder.glob(f"{name}.*")
                   if case.name != ".draft")
    right = sum(agrees(options.binary, options.device, case, options.sizes) for case in cases)
    print(f"{right} of {len(cases)} exports agree with PyTorch on {options.device}")
    return not cases or right < len(cases)


if __name__ == "__main__":
    sys.exit(main())
