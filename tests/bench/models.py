"""Jobs for the models of a folder, made from the server's own description of them."""

import math
import random
from array import array
from dataclasses import replace
from functools import partial

from tests.bench.client import Failure, fetch, serialise
from tests.bench.job import Case, Job
from tests.bench.tensors import Json, encode, packed

MOBILENET = "mobilenet-v2"
BATCH = 16
FREE_SIZE = 64  # for an axis, other than the first, that a model leaves open


def picture(rng: random.Random, spec: Json, batch: int) -> Json:
    """Random pixels: from 0 to 1, or to 255 for integers."""
    shape = [size if size >= 0 else FREE_SIZE if axis else batch
             for axis, size in enumerate(spec["shape"])]
    pixels = list(rng.randbytes(math.prod(shape)))
    if spec["dtype"] == "int32":
        return packed(array("i", pixels).tobytes(), shape, "int32")
    return encode([pixel / 255 for pixel in pixels], shape, b64=True)


def case(rng: random.Random, model: Json, fields: Json, batch: int = 1) -> Case:
    inputs = {spec["name"]: picture(rng, spec, batch) for spec in model["inputs"]}
    return Case(serialise({"inputs": inputs, "outputs": [spec["name"] for spec in model["outputs"]],
                           "encoding": "b64", **fields}))


def gradient_fields(model: Json) -> Json:
    """Of the first output's squares, since the plain sum of a softmax has no slope."""
    source, output = model["inputs"][0], model["outputs"][0]["name"]
    if source["dtype"] != "float32":
        source = next((node for node in model["nodes"] if source["name"] in node["inputs"]
                       and node.get("dtype") == "float32"), source)
    return {"nodes": [{"name": "squares", "op": "Square", "inputs": [output]}],
            "outputs": [output], "gradients": {"of": "squares", "wrt": [source["name"]]}}


def mobilenet_jobs(model: Json) -> list[Job]:
    output = model["outputs"][0]
    first_class = [[1] + [0] * (output["shape"][-1] - 1)]
    saliency = {"gradients": {"of": output["name"], "wrt": [model["inputs"][0]["name"]],
                              "dy": first_class}}
    forward = Job("mobilenet-forward", partial(case, model=model, fields={}), model=MOBILENET,
                  peers=("onnxruntime", "pytorch", "jax", "tfjs-wasm"), program="forward")
    salient = Job("mobilenet-saliency", partial(case, model=model, fields=saliency),
                  model=MOBILENET, peers=("pytorch", "jax"), program="saliency",
                  baseline=forward.name)
    return [
        forward,
        salient,
        Job("mobilenet-batch", partial(case, model=model, fields={}, batch=BATCH), model=MOBILENET,
            peers=("onnxruntime", "pytorch", "jax"), program="forward", settings={"batch": BATCH}),
        replace(salient, name="mobilenet-start", peers=(), baseline="", starts=True),
    ]


def model_jobs(model: Json) -> list[Job]:
    name = model["name"]
    forward = Job(f"model-{name}-forward", partial(case, model=model, fields={}), model=name,
                  peers=("tfjs-wasm",), program="forward", brief=True)
    gradient = partial(case, model=model, fields=gradient_fields(model))
    return [forward, Job(f"model-{name}-gradient", gradient, model=name, baseline=forward.name,
                         brief=True)]


def discover(url: str) -> list[Job]:
    jobs: list[Job] = []
    for name in sorted({model["name"] for model in fetch(url + "/v1/models")["models"]},
                       key=lambda name: (name != MOBILENET, name)):
        try:
            model = fetch(f"{url}/v1/models/{name}/graph")
        except Failure as failure:
            print(f"The model {name} is left out: {failure}")
            continue
        jobs += mobilenet_jobs(model) if name == MOBILENET else model_jobs(model)
    return jobs
