"""Runs the generators, and keeps their cases on disk."""

import multiprocessing
import os
import shutil
import sys
from importlib import import_module
from pathlib import Path

from tests.differential.case import MODEL, Unusable, write_case

PATTERNS = ("keras_*.py", "tensorflow_*.py")
UNUSABLE_FILE = "unusable.txt"

ENVIRONMENT = {"CUDA_VISIBLE_DEVICES": "-1", "TF_CPP_MIN_LOG_LEVEL": "3",
               "KERAS_BACKEND": "tensorflow"}
# TensorFlow's own kernels are the reference. But most users convert with oneDNN switched on, which
# makes Grappler fuse more, so these generators have it.
WITH_ONEDNN = ("tensorflow_exported", "tensorflow_fusions")


def generator_names() -> list[str]:
    here = Path(__file__).parent
    return sorted(path.stem for pattern in PATTERNS for path in here.glob(pattern))


def run_generator(name: str, seeds: range | None, cases: Path, again: bool) -> None:
    os.environ.update(ENVIRONMENT, TF_ENABLE_ONEDNN_OPTS=str(int(name in WITH_ONEDNN)))
    module = import_module(f"tests.differential.{name}")
    if not hasattr(module, "generate"):
        return
    print(f"generating {name}", flush=True)
    for seed in range(module.COUNT) if seeds is None else seeds:
        folder, draft = cases / f"{name}-{seed}", cases / f".{name}-{seed}"
        if folder.exists() and not again:
            continue
        for old in (folder, draft):
            shutil.rmtree(old, ignore_errors=True)
        draft.mkdir(parents=True)
        try:
            write_case(module.generate(seed, draft / MODEL), draft)
        except Unusable as reason:
            (draft / UNUSABLE_FILE).write_text(f"{reason}\n")
            print(f"unusable {folder.name}: {str(reason)[:200]!r}", flush=True)
        draft.rename(folder)


def generate(match: str, seeds: range | None, cases: Path, again: bool) -> None:
    """Each generator has a process of its own, as the frameworks keep global state."""
    for name in generator_names():
        if match in name:
            process = multiprocessing.get_context("spawn").Process(
                target=run_generator, args=(name, seeds, cases, again))
            process.start()
            process.join()
            if process.exitcode:
                sys.exit(f"{name} ended with status {process.exitcode}")
