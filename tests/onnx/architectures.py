"""PyTorch models to export: published ones with their weights, and others with seeded weights."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import timm
import torch
import torchvision
import transformers

from tests.onnx import modules
from tests.onnx.detectors import DETECTORS

Module = Any
Tensor = Any
Tensors = dict[str, Tensor]

VOCABULARY = 100
BATCH_AND_LENGTH = {0: "batch", 1: "length"}


@dataclass
class Architecture:
    build: Callable[[], Module]
    draw: Callable[[int, int], Tensors]  # inputs for a batch size and a length
    free: dict[int, str] = field(default_factory=lambda: {0: "batch"})  # axes of each input
    exporters: tuple[str, ...] = ("torchscript", "dynamo")


def pictures(side: int, name: str = "x") -> Callable[[int, int], Tensors]:
    return lambda batch, _: {name: torch.randn(batch, 3, side, side)}


def tokens(batch: int, length: int) -> Tensors:
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[1:, -2:] = 0
    return {"input_ids": torch.randint(3, VOCABULARY, (batch, length)), "attention_mask": mask}


def features(name: str, *sizes: int) -> Callable[[int, int], Tensors]:
    return lambda batch, _: {name: torch.randn(batch, *sizes)}


def published(kind: str, name: str, **options: Any) -> Callable[[], Module]:
    return lambda: getattr(transformers, kind).from_pretrained(name, **options)


def seeded(kind: str, head: str = "Model", **options: Any) -> Callable[[], Module]:
    small = dict(vocab_size=VOCABULARY, hidden_size=32, num_hidden_layers=2, num_attention_heads=4,
                 intermediate_size=48, pad_token_id=0, use_cache=False, initializer_range=0.2)
    return lambda: getattr(transformers, kind + head)(
        getattr(transformers, f"{kind}Config")(**small | options))


def vision(name: str, **options: Any) -> Callable[[], Module]:
    return partial(torchvision.models.get_model, name, **options)


def small_transformer(name: str, **options: Any) -> Architecture:
    return Architecture(partial(timm.create_model, name, img_size=64, **options), pictures(64))


def whisper_encoder() -> Module:
    return published("WhisperModel", "openai/whisper-tiny")().encoder


def spectrograms(batch: int, _: int) -> Tensors:
    """The gradient of Whisper's encoder for three would pass the default --max-memory."""
    return {"input_features": torch.randn(min(batch, 2), 80, 3000)}


def text(build: Callable[[], Module]) -> Architecture:
    return Architecture(build, tokens, BATCH_AND_LENGTH)


def series(batch: int, length: int) -> Tensors:
    return {"x": torch.randn(batch, length, modules.WIDTH)}


def looping(loop: Callable[[Tensor, Tensor], Tensor], exporter: str) -> Architecture:
    return Architecture(partial(modules.Looping, loop), series, BATCH_AND_LENGTH, (exporter,))


def one_picture(batch: int, length: int) -> Tensors:
    return {"picture": torch.rand(3, 80 + length, 70 + 10 * batch)}


PUBLISHED = {
    "distilbert": text(published("AutoModelForSequenceClassification",
                                 "distilbert/distilbert-base-uncased-finetuned-sst-2-english")),
    "bert": text(published("AutoModel", "google-bert/bert-base-uncased")),
    "distilgpt2": text(published("AutoModelForCausalLM", "distilbert/distilgpt2", use_cache=False)),
    "resnet-50": Architecture(published("AutoModelForImageClassification", "microsoft/resnet-50"),
                              pictures(224, "pixel_values")),
    "resnet18": Architecture(partial(timm.create_model, "resnet18.a1_in1k", pretrained=True),
                             pictures(224)),
    "vit": Architecture(published("AutoModelForImageClassification", "google/vit-base-patch16-224"),
                        pictures(224, "pixel_values")),
    "whisper": Architecture(whisper_encoder, spectrograms),
}

SEEDED = {
    **{name: Architecture(vision(name), pictures(64)) for name in (
        "alexnet", "squeezenet1_1", "mobilenet_v2", "mobilenet_v3_small", "shufflenet_v2_x0_5",
        "efficientnet_b0", "regnet_y_400mf", "mnasnet0_5")},
    **{name: Architecture(vision(name, weights_backbone=None), pictures(64))
       for name in ("lraspp_mobilenet_v3_large", "deeplabv3_mobilenet_v3_large")},
    **{name: Architecture(partial(timm.create_model, name), pictures(64)) for name in (
        "convnext_atto", "convnextv2_atto", "ghostnet_050", "poolformer_s12", "pvt_v2_b0",
        "edgenext_xx_small", "test_nfnet", "tf_efficientnet_lite0")},
    "deit": small_transformer("deit_tiny_patch16_224", depth=2),
    "xcit": small_transformer("xcit_nano_12_p16_224", depth=2),
    "swin": small_transformer("swin_tiny_patch4_window7_224", depths=(2, 2), num_heads=(3, 6),
                              window_size=4),
    **{kind.lower(): text(seeded(kind)) for kind in (
        "Roberta", "Albert", "Electra", "DebertaV2", "MPNet", "GPTNeoX", "Bloom", "Phi")},
    **{kind.lower(): text(seeded(kind, num_key_value_heads=2)) for kind in ("Llama", "Qwen2")},
    "t5": text(seeded("T5", "EncoderModel", d_ff=48, d_kv=8)),
    "wav2vec2": Architecture(seeded("Wav2Vec2", conv_dim=(16,) * 7),
                             features("input_values", 4000)),
    "ast": Architecture(seeded("AST", max_length=64, num_mel_bins=32),
                        features("input_values", 64, 32)),
    "yolos": Architecture(seeded("Yolos", "ForObjectDetection", image_size=(96, 96)),
                          pictures(64, "pixel_values")),
    "lstm": Architecture(partial(torch.nn.LSTM, 6, 8, 2, batch_first=True, bidirectional=True),
                         features("input", 9, 6)),
    "gru": Architecture(partial(torch.nn.GRU, 6, 8, batch_first=True), features("input", 9, 6)),
    "rnn": Architecture(partial(torch.nn.RNN, 6, 8, batch_first=True), features("input", 9, 6)),
}

OTHERS = {
    **{name: Architecture(build, one_picture, {1: "height", 2: "width"}, ("torchscript",))
       for name, build in DETECTORS.items()},
    **{loop.__name__: looping(torch.jit.script_if_tracing(loop), "torchscript") for loop in (
        modules.counted_loop, modules.list_loop, modules.growing_loop, modules.while_loop)},
    **{loop.__name__: looping(loop, "dynamo")
       for loop in (modules.traced_while, modules.traced_scan)},
    "deformable": Architecture(modules.Deformable, pictures(12), exporters=("dynamo",)),
    "determinant": Architecture(modules.Determinant, features("x", modules.WIDTH, modules.WIDTH)),
}

ARCHITECTURES = SEEDED | OTHERS | PUBLISHED
