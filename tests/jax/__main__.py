"""Compares the server's values and derivatives with those of JAX, in float64."""

import argparse
import hashlib
import importlib
import json
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import jax
import numpy as np

from tests.jax.case import Case
from tests.jax.questions import KINDS, Question, questions
from tests.onnx.client import Array, Arrays, Refused, decoded, send
from tools.serve import serving

# Each is a file beside this one, whose `cases(seeds)` yields its cases.
FAMILIES = [
    "factorisations",
    "loops",
    "simulations",
    "special",
    "layers",
]

TOLERANCE = 1e-9
# A tensor that should be zero may hold the rounding errors of terms that cancel.
LEAST_SIZE = 1e-5


def error_of(got: Array, wanted: Array, pointwise: bool) -> float:
    """The largest relative error. NaN and infinities must match."""
    if (got.shape, got.dtype) != (wanted.shape, wanted.dtype):
        return np.inf
    exact = ~np.isfinite(wanted) | (wanted.dtype != np.float64)
    if not np.array_equal(got[exact], wanted[exact], equal_nan=True):
        return np.inf
    got, wanted = got[~exact].astype(float), wanted[~exact].astype(float)
    size = np.maximum(abs(wanted), 1e-300) if pointwise else abs(wanted).max(initial=LEAST_SIZE)
    return float(np.nan_to_num(abs(got - wanted) / size, nan=np.inf).max(initial=0))


def answer(question: Question, family: str, folder: Path) -> Arrays:
    """JAX takes longer than the server, so its answers are kept until their sources change."""
    digest = hashlib.sha256((jax.__version__ + json.dumps(question.request)).encode())
    for source in (family, "case", "questions", "translate"):
        digest.update(Path(__file__).with_name(f"{source}.py").read_bytes())
    path = folder / "answers" / f"{digest.hexdigest()}.npz"
    if not path.exists():
        draft = path.with_suffix(".draft.npz")
        np.savez(draft, *question.answer().values())
        draft.rename(path)
    with np.load(path) as kept:
        return dict(zip(question.request["outputs"], kept.values()))


def worst_error(url: str, body: bytes, wanted: Arrays, case: Case) -> tuple[float, str]:
    """With the output that has it, or the server's refusal."""
    try:
        got = send(f"{url}/v1/run", "POST", body)["outputs"]
    except (Refused, RuntimeError, OSError) as error:
        return np.inf, str(error)
    return max((error_of(decoded(got[name]), x, case.pointwise), name)
               for name, x in wanted.items())


def check(family: str, case: Case, urls: dict[str, str], options: argparse.Namespace) -> float:
    worst = 0.0
    for kind, question in questions(case, options.kinds).items():
        wanted, body = answer(question, family, options.folder), json.dumps(question.request)
        for mode, url in urls.items():
            error, where = max(worst_error(url, body.encode(), wanted, case)
                               for _ in range(options.repeats))
            worst = max(worst, error)
            if error > TOLERANCE:
                saved = options.folder / "failures" / f"{family}-{case.name}-{kind}.json"
                saved.write_text(body)
                print(f"  {kind} with --compile {mode}: {error:.1e} in {where}; see {saved}")
    jax.clear_caches()
    return worst


def parse_options() -> argparse.Namespace:
    def words(text: str) -> list[str]:
        return text.split(",")

    parser = argparse.ArgumentParser(prog="python3 -m tests.jax", description=__doc__,
                                     formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("families", nargs="*", default=FAMILIES, help="which to run")
    parser.add_argument("--count", type=int, default=20, help="of random cases in a family")
    parser.add_argument("--seed", type=int, default=0, help="that of the first; the others follow")
    parser.add_argument("--kinds", type=words, default=",".join(KINDS), help="what to compare")
    parser.add_argument("--compile", type=words, default="never,wait",
                        help="a server is started for each of these values of its flag")
    parser.add_argument("--repeats", type=int, default=1,
                        help="how often to send each request, since `auto` changes its ways")
    parser.add_argument("--binary", default="build/gradserve", help="the server")
    parser.add_argument("--folder", type=Path, default="build/jax",
                        help="for JAX's answers and the requests that failed")
    return parser.parse_intermixed_args()


def main() -> int:
    options = parse_options()
    for part in ("answers", "failures"):
        (options.folder / part).mkdir(parents=True, exist_ok=True)
    seeds = range(options.seed, options.seed + options.count)
    verdicts: Counter[str] = Counter()
    with ExitStack() as servers:
        urls = {mode: servers.enter_context(serving(options.binary, [
            "--device", "cpu", "--compile", mode])) for mode in options.compile}
        for family in options.families:
            for case in importlib.import_module(f"tests.jax.{family}").cases(seeds):
                error = check(family, case, urls, options)
                verdict = "right" if error <= TOLERANCE else "wrong"
                verdicts[verdict] += 1
                print(f"{verdict} {family} {case.name}: {error:.1e}", flush=True)
    print(f"{verdicts['right']} of {verdicts.total()} cases agree with JAX to {TOLERANCE}")
    return not verdicts or verdicts["wrong"] > 0


if __name__ == "__main__":
    sys.exit(main())
