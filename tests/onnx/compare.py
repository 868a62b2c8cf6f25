"""Serves exported models, and compares outputs and gradients with the records beside them."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.onnx.client import GRADIENT_TOLERANCE, OUTPUT_TOLERANCE, Arrays, Refused, run, worst
from tests.onnx.records import load
from tools.serve import serving


def errors(model_url: str, case: Path, record: dict[str, Arrays]) -> tuple[float, float, float]:
    """Those of the outputs, of the gradients as recorded, and of the gradients in the end."""
    outputs, gradients = run(model_url, record["input"], record["cotangent"],
                             list(record["gradient"]))
    plain = final = worst(gradients, record["gradient"])
    if plain > GRADIENT_TOLERANCE and case.suffix in (".torchscript", ".dynamo"):
        from tests.onnx.kinks import error_on_same_sides  # only these cases need PyTorch
        final = error_on_same_sides(model_url, case, record)
    return worst(outputs, record["output"]), plain, final


def agrees(binary: str, device: str, case: Path, sizes: str) -> bool:
    with tempfile.TemporaryDirectory() as models:
        Path(models, "model").symlink_to(case.resolve())
        with serving(binary, ["--models", models, "--device", device]) as url:
            try:
                found = [errors(f"{url}/v1/models/model", case, load(path))
                         for path in sorted(case.glob(f"{sizes}.npz"))]
            except (Refused, RuntimeError) as error:
                print(f"refused {case.name}: {error}", flush=True)
                return False
    output, plain, gradient = np.max(found, axis=0)
    right = output <= OUTPUT_TOLERANCE and gradient <= GRADIENT_TOLERANCE
    note = f" on the same sides of kinks, else {plain:.1e}" if plain != gradient else ""
    print(f"{'right' if right else 'wrong'} {case.name}: outputs {output:.1e}, "
          f"gradients {gradient:.1e}{note}", flush=True)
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
    print(f"{right} of {len(cases)} exports agree with their records on {options.device}")
    return not cases or right < len(cases)


if __name__ == "__main__":
    sys.exit(main())
