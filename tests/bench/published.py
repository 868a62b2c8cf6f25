"""Jobs for published models, which are fetched from Hugging Face and exported to ONNX."""

import json
import random
import subprocess
import tempfile
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from math import exp
from pathlib import Path
from statistics import NormalDist
from typing import Any

from tests.bench.client import Failure, serialise
from tests.bench.job import Answer, Case, Job, read_run
from tests.bench.protocols import read_binary
from tests.bench.tensors import Json, pack, packed, uniform

OUTPUT, EMBEDDINGS = "y", "embeddings"
BATCH, BATCH_LENGTH, HEADER_BYTES = 16, 32, 512
PATH_STEPS = 50  # Captum's default
RUNTIMES = ("onnxruntime", "openvino")


def usual_lengths(count: int = 32) -> tuple[int, ...]:
    """Log-normal quantiles: the median is 25, a quarter are over 50, and the longest is 298."""
    spread = NormalDist(sigma=1.15)
    lengths = [max(round(25 * exp(spread.inv_cdf((i + 0.5) / count))), 3) for i in range(count)]
    random.Random(0).shuffle(lengths)
    return tuple(lengths)


@dataclass(frozen=True)
class Published:
    source: str
    head: str = ""  # its class in transformers, unless it is timm's
    lengths: tuple[int, ...] = ()  # of its texts, unless it takes pictures
    heads: int = 0  # of its attention
    trained: bool = False  # it has a job for the gradients of all its weights
    quantised: bool = False
    steps_at_once: int = 0  # that suit Captum best, if it is a classifier to explain

    @property
    def inputs(self) -> list[str]:
        return ["input_ids", "attention_mask"] if self.lengths else ["pixel_values"]


MINILM = Published("sentence-transformers/all-MiniLM-L6-v2", "AutoModel", usual_lengths(), 12)
MODELS = {
    "minilm": replace(MINILM, trained=True),
    "minilm-int8": replace(MINILM, quantised=True),
    "distilbert": Published("distilbert/distilbert-base-uncased-finetuned-sst-2-english",
                            "AutoModelForSequenceClassification", usual_lengths(), 12,
                            steps_at_once=50),
    "bert": Published("google-bert/bert-base-uncased", "AutoModel", (384, 384), 12),
    "resnet18": Published("resnet18.a1_in1k", trained=True, steps_at_once=10),
    "resnet50": Published("microsoft/resnet-50", "AutoModelForImageClassification",
                          steps_at_once=5),
    "vit": Published("google/vit-base-patch16-224", "AutoModelForImageClassification", heads=12,
                     steps_at_once=1),
}

Raw = tuple[bytes, list[int], str]  # a tensor's bytes, shape and dtype


def draw(rng: random.Random, model: Published, batch: int, length: int) -> dict[str, Raw]:
    if not model.lengths:
        pixels = pack(uniform(rng, batch * 3 * 224 * 224, 2))
        return {"pixel_values": (pixels, [batch, 3, 224, 224], "float32")}
    count = batch * length
    tensors = [array("q", rng.choices(range(1000, 30000), k=count)), array("q", [1] * count)]
    return {name: (tensor.tobytes(), [batch, length], "int64")
            for name, tensor in zip(model.inputs, tensors)}


def run_case(rng: random.Random, model: Published, lengths: Iterator[int], fields: Json,
             batch: int = 1) -> Case:
    tensors = draw(rng, model, batch, next(lengths, 0))
    return Case(serialise({"inputs": {name: packed(*raw) for name, raw in tensors.items()},
                           "outputs": [OUTPUT], "encoding": "b64", **fields}))


def binary_case(rng: random.Random, model: Published, lengths: Iterator[int]) -> Case:
    """The JSON is padded, since wrk sends the same headers with every body."""
    tensors = draw(rng, model, 1, next(lengths, 0))
    head = serialise({
        "inputs": [{"name": name, "datatype": {"int64": "INT64", "float32": "FP32"}[dtype],
                    "shape": shape, "parameters": {"binary_data_size": len(raw)}}
                   for name, (raw, shape, dtype) in tensors.items()],
        "parameters": {"binary_data_output": True}}).ljust(HEADER_BYTES)
    return Case(head + b"".join(raw for raw, _, _ in tensors.values()),
                headers={"Inference-Header-Content-Length": str(HEADER_BYTES)})


def gradients_by(names: list[str]) -> Json:
    return {"nodes": [{"name": "squares", "op": "Square", "inputs": [OUTPUT]}],
            "gradients": {"of": "squares", "wrt": names}}


def training_case(rng: random.Random, model: Published, folder: Path) -> Case:
    weights = list(json.loads((folder / "weights.json").read_text()))
    return run_case(rng, model, iter([BATCH_LENGTH]), gradients_by(weights), BATCH)


def read_training(reply: bytes) -> Answer:
    """A key's bias has no effect, so its gradient is only rounding."""
    return {name: values for name, values in read_run(reply).items() if "key.bias" not in name}


def jobs_of(name: str, model: Published, folder: Path) -> Iterator[Job]:
    mixed = len(set(model.lengths)) > 1
    forward = Job(f"{name}-forward",
                  partial(run_case, model=model, lengths=iter(model.lengths), fields={}),
                  connections=16 if mixed else 4, bodies=max(len(model.lengths), 2), model=name,
                  folder=folder, peers=RUNTIMES[:1] if model.quantised else RUNTIMES,
                  program="published",
                  settings={"name": name}, least_seconds=4,
                  agreement=0.2 if model.quantised else 0)

    def variant(kind: str, fields: Json, **changes: Any) -> Job:
        make = partial(run_case, model=model, lengths=iter(model.lengths), fields=fields)
        return replace(forward, **{"name": f"{name}-{kind}", "make": make, **changes})

    yield forward
    yield variant("binary", {}, make=partial(binary_case, model=model, lengths=iter(model.lengths)),
                  route=f"/v2/models/{name}/infer", read=read_binary,
                  settings={"name": name, "binary": True})
    yield variant("lone", {}, alone=True)
    if not model.quantised:
        source = EMBEDDINGS if model.lengths else model.inputs[0]
        yield variant("gradient", gradients_by([source]), peers=("pytorch",),
                      program="published_gradient", baseline=forward.name)
    if model.steps_at_once:
        fields = {"outputs": [], "wrt": model.inputs[:1], "steps": PATH_STEPS}
        yield variant("explain", {}, bodies=2, alone=True, route=f"/v1/models/{name}:explain",
                      make=partial(run_case, model=model, lengths=repeat(BATCH_LENGTH),
                                   fields=fields),
                      peers=("captum",), program="integrated_gradients",
                      settings={"name": name, "steps": PATH_STEPS,
                                "steps_at_once": model.steps_at_once})
    if model.trained:
        yield variant("weights", {}, make=partial(training_case, model=model, folder=folder / name),
                      connections=4, bodies=2, peers=("pytorch",), program="published_weights",
                      read=read_training)


def jobs(folder: Path) -> list[Job]:
    return [job for name, model in MODELS.items() for job in jobs_of(name, model, folder)]


def export_missing(job: Job, python: str) -> None:
    if not job.folder or (job.folder / job.model).exists():
        return
    job.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=job.folder) as scratch:
        (draft := Path(scratch, job.model)).mkdir()
        done = subprocess.run([python, "-m", "tests.bench.peers.published", job.model, draft],
                              capture_output=True, text=True)
        if done.returncode:
            raise Failure(f"{job.model} could not be exported (see `make peers`):\n{done.stderr}")
        draft.rename(job.folder / job.model)
