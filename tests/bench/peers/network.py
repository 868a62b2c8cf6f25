"""MobileNetV2, read from a TensorFlow.js layers model and reduced to four kinds of step.

Padding, batch normalisation and activations are folded into the convolutions.
"""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tests.bench.peers.codec import Array, np
from tests.bench.tensors import Json


@dataclass
class Step:
    kind: str  # conv, add, mean (over the image) or dense
    inputs: list[int]  # 0 is the image, and N + 1 the result of step N
    activation: str = "linear"
    kernel: Array = None  # a convolution's is [height, width, channels in a group, filters]
    bias: Array = None
    stride: int = 1
    groups: int = 1
    padding: tuple[int, int] = (0, 0)  # before and after, alike for height and width


def read_weights(folder: Path, manifest: list[Json]) -> dict[str, Array]:
    weights = {}
    for group in manifest:
        raw, offset = b"".join((folder / path).read_bytes() for path in group["paths"]), 0
        for entry in group["weights"]:
            stored = entry.get("quantization", entry)
            values = np.frombuffer(raw, stored["dtype"], math.prod(entry["shape"]), offset)
            offset += values.nbytes
            values = stored.get("min", 0) + stored.get("scale", 1) * values.astype(np.float64)
            weights[entry["name"]] = values.astype(np.float32).reshape(entry["shape"])
    return weights


def convolution(config: Json, own: dict[str, Array], source: int, padding: tuple[int, int]) -> Step:
    kernel, groups = own.get("kernel"), 1
    if kernel is None:
        height, width, groups, _ = own["depthwise_kernel"].shape
        kernel = own["depthwise_kernel"].reshape(height, width, 1, -1)
    if config["padding"] == "same":  # MobileNetV2 has this only with a stride of 1.
        padding = (len(kernel) // 2,) * 2
    bias = own.get("bias", np.zeros(kernel.shape[-1], np.float32))
    return Step("conv", [source], config["activation"], kernel, bias, config["strides"][0], groups,
                padding)


def read_steps(spec: Json) -> list[Step]:
    path = Path(spec["model"])
    model = json.loads(path.read_text())
    weights = read_weights(path.parent, model["weightsManifest"])
    topology = model["modelTopology"]
    image, *layers = topology.get("model_config", topology)["config"]["layers"]
    steps: list[Step] = []
    places, padding = {image["name"]: 0}, (0, 0)
    for layer in layers:
        kind, config = layer["class_name"], layer["config"]
        inputs = [places[source[0]] for source in layer["inbound_nodes"][0]]
        own = {name.partition("/")[2]: value for name, value in weights.items()
               if name.startswith(layer["name"] + "/")}
        if kind == "ZeroPadding2D":
            (before, after), _ = config["padding"]
            padding = before, after
        elif kind in ("Conv2D", "DepthwiseConv2D"):
            steps.append(convolution(config, own, inputs[0], padding))
            padding = (0, 0)
        elif kind == "BatchNormalization":
            scale = own["gamma"] / np.sqrt(own["moving_variance"] + config["epsilon"])
            steps[-1].kernel = steps[-1].kernel * scale
            steps[-1].bias = (steps[-1].bias - own["moving_mean"]) * scale + own["beta"]
        elif kind == "ReLU":
            steps[-1].activation = "relu6"
        elif kind == "Dense":
            steps.append(Step("dense", inputs, config["activation"], own["kernel"], own["bias"]))
        elif kind not in ("Flatten", "Dropout"):
            steps.append(Step({"Add": "add", "AveragePooling2D": "mean"}[kind], inputs))
        places[layer["name"]] = len(steps)
    return steps


def run_steps(steps: list[Step], image: Array, apply: Callable[..., Array]) -> Array:
    """`apply` takes a step and its operands. Each value is dropped after its last use."""
    last_use = {source: i for i, step in enumerate(steps) for source in step.inputs}
    values = {0: image}
    for i, step in enumerate(steps):
        values[i + 1] = apply(step, *[values.pop(source) if last_use[source] == i
                                      else values[source] for source in step.inputs])
    return values[len(steps)]
