"""Networks from transformers with seeded weights, and inputs of ever new sizes."""

import io
import random
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tests.bench.cold.connection import Array
from tests.bench.tensors import Json

Inputs = Mapping[str, Array]


@dataclass(frozen=True)
class Trial:
    model: bytes  # in ONNX
    inputs: list[Inputs]
    fields: Json  # of each request
    result: str
    peer_name: str
    peer: Callable[[Inputs], Array]


def exported(module: Any, example: Inputs, axes: dict[int, str]) -> bytes:
    import torch

    class Pooled(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.inner = module

        def forward(self, *inputs: Any) -> Any:
            return self.inner(**dict(zip(example, inputs))).pooler_output

    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(Pooled().eval(), tuple(map(torch.from_numpy, example.values())), file,
                          input_names=list(example), output_names=["y"], dynamo=False,
                          dynamic_axes={**dict.fromkeys(example, axes), "y": {0: "batch"}})
    return file.getvalue()


def forward_trial(model: bytes, inputs: list[Inputs]) -> Trial:
    import onnxruntime

    session = onnxruntime.InferenceSession(model)
    return Trial(model, inputs, {}, "y", "ONNX Runtime",
                 lambda given: np.asarray(session.run(None, given)[0]))


def text(gradient: bool) -> Trial:
    """A BERT of MiniLM's size. Most texts are under 50 tokens."""
    import torch
    from transformers import BertConfig, BertModel

    torch.manual_seed(0)
    module = BertModel(BertConfig(hidden_size=384, num_hidden_layers=6, num_attention_heads=12,
                                  intermediate_size=1536)).eval().requires_grad_(False)
    rng, numbers = random.Random(0), np.random.default_rng(0)
    sizes: dict[tuple[int, int], None] = {}
    while len(sizes) < 150:
        batch = rng.choice((1, 1, 1, 2, 2, 3, 4, 8))
        sizes[batch, min(3 + int(rng.lognormvariate(3.3, 0.7)), 256)] = None
    inputs: list[Inputs] = [{"input_ids": numbers.integers(0, 30000, size),
                             "attention_mask": np.ones(size, np.int64)} for size in sizes]
    example = {"input_ids": np.ones((2, 9), np.int64), "attention_mask": np.tri(2, 9, 6, np.int64)}
    model = exported(module, example, {0: "batch", 1: "length"})
    if not gradient:
        return forward_trial(model, inputs)

    def with_torch(given: Inputs) -> Array:
        vectors = module.embeddings.word_embeddings(torch.from_numpy(given["input_ids"]))
        scores = module(inputs_embeds=vectors.requires_grad_(),
                        attention_mask=torch.from_numpy(given["attention_mask"])).pooler_output
        return np.asarray(torch.autograd.grad(scores.sum(), vectors)[0])

    name = "/inner/embeddings/word_embeddings/Gather_output_0"
    fields = {"gradients": {"of": "y", "wrt": name}}
    return Trial(model, inputs, fields, name, "PyTorch", with_torch)


def pictures() -> Trial:
    """ResNet-18, on sides from 96 to 320."""
    import torch
    from transformers import ResNetConfig, ResNetModel

    torch.manual_seed(0)
    module = ResNetModel(ResNetConfig(layer_type="basic", depths=[2, 2, 2, 2],
                                      hidden_sizes=[64, 128, 256, 512])).eval()
    rng, numbers = random.Random(0), np.random.default_rng(0)
    sides = [rng.sample(range(96, 321), 100) for _ in range(2)]
    inputs: list[Inputs] = [{"pixel_values": numbers.random((1, 3, *size), np.float32)}
                            for size in zip(*sides)]
    return forward_trial(exported(module, inputs[0], {0: "batch", 2: "height", 3: "width"}), inputs)
