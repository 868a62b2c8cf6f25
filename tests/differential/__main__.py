"""Compares gradserve with Keras and TensorFlow, on random models from the real converter.

generate  makes the cases that the folder lacks; only this needs the frameworks
check     serves the folder's cases, and fails if one is wrong or fewer than 95% load
record    copies cases into the repository, where `make test` replays them
"""

import argparse
import shutil
import sys
from pathlib import Path

from tests.differential.case import CASE_FILE, read_case
from tests.differential.check import check
from tests.differential.generate import generate

RECORDED = Path(__file__).parent / "recorded"
LARGEST_RECORDED_BYTES = 100_000


def seed_range(text: str) -> range:
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def chosen_cases(cases: Path, match: str, seeds: range | None) -> list[Path]:
    parts = [folder.name.rpartition("-") for folder in cases.glob("[!.]*-*")]
    return [cases / f"{name}-{seed}" for name, seed in sorted((n, int(s)) for n, _, s in parts)
            if match in name and (seeds is None or seed in seeds)]


def record(folder: Path) -> None:
    if not (folder / CASE_FILE).exists():
        sys.exit(f"{folder} is not a case")
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    if size > LARGEST_RECORDED_BYTES:
        sys.exit(f"{folder} has {size} bytes, and a recorded case at most {LARGEST_RECORDED_BYTES}")
    target = RECORDED / folder.name
    # A seed makes another model once its generator has more recipes. The old one may be the only
    # test of some op.
    if (target / CASE_FILE).exists():
        old, new = (read_case(case)["description"] for case in (target, folder))
        if old != new:
            sys.exit(f'{target} is "{old}", but that seed now makes "{new}". '
                     "Record another seed, or remove the old case first.")
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(folder, target)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m tests.differential", description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["generate", "check", "record"])
    parser.add_argument("names", nargs="*", help="the cases to record, as GENERATOR-SEED")
    parser.add_argument("--cases", type=Path, default=Path("build/differential/cases"),
                        help="the folder of cases")
    parser.add_argument("--match", default="", help="only generators whose name has this")
    parser.add_argument("--seeds", type=seed_range, metavar="FIRST[-LAST]",
                        help="only these seeds; by default, each generator's own number")
    parser.add_argument("--again", action="store_true", help="replace the cases that exist")
    parser.add_argument("--binary", default="build/gradserve")
    parser.add_argument("--device", default="cpu", help="as the server's flag")
    options = parser.parse_intermixed_args()
    if bool(options.names) != (options.action == "record"):
        parser.error("record takes names of cases, and the other actions take none")
    if options.action == "generate":
        generate(options.match, options.seeds, options.cases, options.again)
    elif options.action == "check":
        folders = chosen_cases(options.cases, options.match, options.seeds)
        return 0 if check(options.binary, options.device, folders) else 1
    for name in options.names:
        record(options.cases / name)
    return 0


if __name__ == "__main__":
    sys.exit(main())
