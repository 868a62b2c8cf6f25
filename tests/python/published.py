"""Captum's integrated gradients and PyTorch's hvp, on published models both served and local.

Usage: BINARY=build/gradserve PYTHONPATH=clients/python python3 -m tests.python.published [SEED]
"""

import sys
from collections.abc import Callable
from typing import Any

import torch
from captum.attr import IntegratedGradients
from torch.autograd.functional import hvp
from transformers import (AutoModelForImageClassification, AutoModelForSequenceClassification,
                          AutoTokenizer)

from tests.python.support import server

STEPS = 16
# In relative L2. A rounding that flips a ReLU changes a gradient by far more than it does a score.
SMOOTH_TOLERANCE, RELU_TOLERANCE = 1e-4, 2e-2


class Logits(torch.nn.Module):  # type: ignore[misc]
    """A Hugging Face classifier as a function from one tensor to another, which Captum needs."""

    def __init__(self, classifier: Any, keyword: str) -> None:
        super().__init__()
        self.classifier, self.keyword = classifier.requires_grad_(False), keyword
        self.eval()

    def forward(self, x: Any) -> Any:
        return self.classifier(**{self.keyword: x}).logits


def distilbert() -> tuple[Logits, Any, float]:
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    # PyTorch's fused attention has no second derivative.
    module = AutoModelForSequenceClassification.from_pretrained(name, attn_implementation="eager")
    local = Logits(module, "inputs_embeds")
    text = AutoTokenizer.from_pretrained(name)("The plot drags, yet the cast saves it.")
    return local, module.get_input_embeddings()(torch.tensor([text.input_ids])), SMOOTH_TOLERANCE


def resnet50() -> tuple[Logits, Any, float]:
    module = AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    picture = torch.nn.functional.interpolate(torch.randn(1, 3, 14, 14), 224, mode="bicubic")
    return Logits(module, "pixel_values"), picture, RELU_TOLERANCE


def agrees(name: str, local: Logits, x: Any, tolerance: float) -> bool:
    served, target, v = server().put(name, local, x), int(local(x).argmax()), torch.randn_like(x)
    uses: dict[str, Callable[[Any], Any]] = {
        "scores": lambda f: f(x),
        "IntegratedGradients": lambda f: IntegratedGradients(f).attribute(
            x, target=target, n_steps=STEPS, internal_batch_size=4),
        "hvp": lambda f: hvp(lambda x: f(x).logsumexp(1).sum(), x, v)[1],
    }
    within = True
    for what, use in uses.items():
        got, wanted = use(served), use(local)
        difference = float((got - wanted).norm() / wanted.norm())
        print(f"{name}, {what}: {difference:.1e} in relative L2", flush=True)
        within &= difference <= tolerance
    return within


if __name__ == "__main__":
    torch.manual_seed(int(sys.argv[1]) if sys.argv[1:] else 0)
    sys.exit(not all([agrees(load.__name__, *load()) for load in (distilbert, resnet50)]))
