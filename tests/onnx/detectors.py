"""torchvision's detectors, whole: from a picture of any size to the boxes left by suppression."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torchvision
from torchvision.models import detection

Module = Any
Tensor = Any

CLASSES = 3
SMALL = {"min_size": 96, "max_size": 128}
FEW_PROPOSALS = {"rpn_pre_nms_top_n_test": 30, "rpn_post_nms_top_n_test": 12,
                 "box_detections_per_img": 8}


class OnePicture(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, picture: Tensor) -> Any:
        return self.model([picture])[0]


def prepared(model: Module) -> Module:
    """A new head gives all boxes nearly the same score, so that rounding would decide their order.
    This gives the heads weights that spread the scores, and the backbone its statistics."""
    for name, layer in model.named_modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear) and "backbone" not in name:
            layer.reset_parameters()
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
    model.eval().backbone.train()
    with torch.no_grad():
        model.backbone(model.transform(list(torch.rand(16, 3, 96, 128)))[0].tensors)
    return OnePicture(model.eval())


def on_pyramid(kind: Callable[..., Module], **options: Any) -> Module:
    """The one-stage detectors want five levels that start at a stride of 8."""
    levels = {} if issubclass(kind, detection.FasterRCNN) else {  # type: ignore[arg-type]
        "returned_layers": [2, 3, 4], "extra_blocks": torchvision.ops.feature_pyramid_network.
        LastLevelP6P7(256, 256)}
    backbone = detection.backbone_utils.resnet_fpn_backbone(
        backbone_name="resnet18", weights=None, norm_layer=torch.nn.BatchNorm2d,
        trainable_layers=5, **levels)
    return prepared(kind(backbone, CLASSES, **SMALL, **options))


def ssdlite() -> Module:
    return prepared(detection.ssdlite320_mobilenet_v3_large(
        weights_backbone=None, num_classes=CLASSES, topk_candidates=20, detections_per_img=8))


DETECTORS: dict[str, Callable[[], Module]] = {
    "ssdlite": ssdlite,
    "retinanet": partial(on_pyramid, detection.RetinaNet, topk_candidates=10, detections_per_img=8),
    "fcos": partial(on_pyramid, detection.FCOS, topk_candidates=10, detections_per_img=8),
    "faster_rcnn": partial(on_pyramid, detection.FasterRCNN, **FEW_PROPOSALS),
    "mask_rcnn": partial(on_pyramid, detection.MaskRCNN, **FEW_PROPOSALS),
}
