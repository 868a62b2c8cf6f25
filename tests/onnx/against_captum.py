"""Compares each method of :explain with Captum, on published models."""

import argparse
import json
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from captum import attr
from matplotlib import cbook
from PIL import Image
from transformers import AutoTokenizer

from tests.bench.peers.published import Network, export
from tests.bench.published import MODELS, Published
from tests.onnx.client import Array, Arrays, Json, decoded, encoded, relative_error, send
from tools.serve import serving

TOLERANCE = 0.02  # relative L2
STEPS, SAMPLES, NOISE, SEED = 20, 5, 0.02, 7
TEXTS = ["The plot is thin, but the actors make it a joy to watch.", "What a waste of time."]
# The modules whose outputs are the last with a height and a width.
LAYERS = {"resnet18": "layer4", "resnet50": "resnet.encoder",
          "vit": "vit.embeddings.patch_embeddings.projection"}


def inputs_of(model: Published) -> Arrays:
    if model.lengths:
        tokens = AutoTokenizer.from_pretrained(model.source)(TEXTS, padding=True)
        return {name: np.array(tokens[name]) for name in model.inputs}
    photo = Image.open(cbook.get_sample_data("grace_hopper.jpg")).resize((224, 224))
    return {"pixel_values": np.asarray(photo, np.float32).transpose(2, 0, 1)[None] / 127.5 - 1}


def served_noise(url: str, x: Array) -> Array:
    """The numbers that smoothgrad draws with SEED, in the order in which Captum asks for them."""
    draw = {"name": "z", "op": "RandomStandardNormal", "attrs": {"shape": x.shape, "seed": SEED}}
    request = {"nodes": [draw], "iterate": {"steps": SAMPLES, "trace": "z"}, "encoding": "b64"}
    noise = decoded(send(f"{url}/v1/run", "POST", json.dumps(request).encode())["trace"]["z"])
    return torch.tensor(NOISE * noise).transpose(0, 1).flatten(0, 1)


def references(name: str, inputs: Arrays, url: str) -> Iterator[tuple[Json, Array, Array]]:
    """For each method: the request's fields, the targets, and what Captum attributes."""
    network = Network(MODELS[name])
    x, *rest = map(torch.tensor, inputs.values())
    baseline = torch.zeros_like(x)
    forward: Callable[..., Any] = network
    if rest:
        embed = network.inner.get_input_embeddings()
        x, baseline = embed(x).detach(), embed(baseline).detach()
        forward = lambda vectors, mask: network(inputs_embeds=vectors, attention_mask=mask)  # noqa
    target = forward(x, *rest).argmax(1)

    def by(method: Callable[..., Any], **options: Any) -> tuple[Array, Array]:
        result = method(x, target=target, additional_forward_args=tuple(rest), **options).detach()
        return target.numpy(), (result.sum(-1) if rest else result).numpy()

    yield {"method": "saliency"}, *by(attr.Saliency(forward).attribute)
    yield {"method": "input_x_gradient"}, *by(attr.InputXGradient(forward).attribute)
    yield ({"method": "integrated_gradients", "steps": STEPS},
           *by(attr.IntegratedGradients(forward).attribute, baselines=baseline, n_steps=STEPS))
    with mock.patch("torch.normal", return_value=served_noise(url, x)):
        smooth = by(attr.NoiseTunnel(attr.Saliency(forward)).attribute, nt_samples=SAMPLES)
    yield {"method": "smoothgrad", "steps": SAMPLES, "noise": NOISE, "seed": SEED}, *smooth
    if name in LAYERS:
        last = [each for each in network.inner.get_submodule(LAYERS[name]).modules()
                if isinstance(each, torch.nn.ReLU) or name == "vit"][-1]
        targets, cam = by(attr.LayerGradCam(forward, last).attribute, relu_attributions=True)
        yield {"method": "grad_cam"}, targets, cam[:, 0]


def agrees(url: str, name: str) -> bool:
    inputs, right = inputs_of(MODELS[name]), True
    for fields, targets, wanted in references(name, inputs, url):
        request = {"inputs": {key: encoded(x) for key, x in inputs.items()}, "encoding": "b64"}
        reply = send(f"{url}/v1/models/{name}:explain", "POST",
                     json.dumps({**request, **fields}).encode())
        error = relative_error(decoded(*reply["attributions"].values()), wanted)
        good = error <= TOLERANCE and reply["target"] == targets.tolist() and wanted.any()
        print(f"{'right' if good else 'wrong'} {name} {reply['method']}: {error:.1e}", flush=True)
        right &= bool(good)
    return right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the exported models")
    parser.add_argument("names", nargs="*", default=["resnet18", "resnet50", "vit", "distilbert"])
    parser.add_argument("--binary", default="build/gradserve")
    parser.add_argument("--device", default="cpu", help="as the server's flag")
    options = parser.parse_intermixed_args()
    warnings.simplefilter("ignore")
    for name in options.names:
        if not (options.folder / name / "weights.json").exists():
            (options.folder / name).mkdir(parents=True, exist_ok=True)
            export(MODELS[name], options.folder / name)
    with serving(options.binary, ["--models", str(options.folder), "--device", options.device,
                                  "--timeout", "1000"]) as url:
        return not all([agrees(url, name) for name in options.names])


if __name__ == "__main__":
    sys.exit(main())
