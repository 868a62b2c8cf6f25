"""Recipes for convolutions, pools, normalisation and the ops on images and boxes."""

from collections.abc import Callable, Iterator
from typing import Any

from tests.differential.tensorflow_draw import Draw, Recipe
from tests.differential.tensorflow_export import Output, Tensor, ValueOnly, np, tf

ops = tf.raw_ops
Options = dict[str, Any]


def image_shape(d: Draw, rank: int = 2, channels: int = 2) -> list[int]:
    return [d.integer(1, 2), *d.shape(rank, 3, 6 if rank == 2 else 4), channels]


def per_axis(d: Draw, rank: int = 2, greatest: int = 2) -> list[int]:
    return [1, *d.shape(rank, 1, greatest), 1]


def padding(d: Draw, explicit: bool = False) -> Options:
    if explicit and d.flag(0.3):
        return {"padding": "EXPLICIT", "explicit_paddings": [0, 0, *d.shape(4, 0, 1), 0, 0]}
    return {"padding": d.pick("SAME", "VALID")}


def in_any_layout(d: Draw, op: Callable[..., Tensor], x: Tensor, **options: Any) -> Tensor:
    """TensorFlow's kernels for the processor lack channels first, so only the trace has that."""
    if not d.flag(0.3) or tf.executing_eagerly():
        return op(x, **options)
    rank = len(x.shape)
    order = [0, rank - 1, *range(1, rank - 1)]
    for name, value in options.items():
        if name in ("ksize", "strides", "dilations", "explicit_paddings"):
            options[name] = np.reshape(value, [rank, -1])[order].flatten().tolist()
    y = op(tf.transpose(x, order), data_format="NCHW" if rank == 4 else "NCDHW", **options)
    return tf.transpose(y, np.argsort(order))


def convolutions(d: Draw) -> Iterator[Output]:
    groups = d.pick(1, 1, 2)
    x, filters = d.tensor(image_shape(d, channels=2 * groups)), d.operand([*d.shape(2, 1, 2), 2, 4])
    strides, dilations = d.some([per_axis(d), [1] * 4], 2)
    plain = groups == 1 and max(dilations) == 1  # the processor's kernels have no other gradient
    y = in_any_layout(d, lambda x, **options: ops.Conv2D(input=x, filter=filters, **options), x,
                      strides=strides, dilations=dilations, **padding(d, explicit=True))
    yield y if plain else ValueOnly(y)
    yield tf.nn.convolution(d.tensor([1, 7, 2]), d.weight([2, 2, 3]), 1, d.pick("SAME", "VALID"),
                            dilations=d.integer(1, 3))


def transposed_convolutions(d: Draw) -> Iterator[Output]:
    kind, rank, version = d.pick(("Conv2D", 2, ""), ("DepthwiseConv2dNative", 2, ""),
                                 ("Conv3D", 3, "V2"))
    shape, size = image_shape(d, rank), [*d.shape(rank, 1, 3), 2, 2]
    x, filters = d.tensor(shape), d.operand(size)
    options = {"strides": [1, *[d.integer(1, 2)] * rank, 1], **padding(d, explicit=rank == 2)}
    y = getattr(ops, kind)(input=x, filter=filters, **options)
    yield y
    yield getattr(ops, f"{kind}BackpropInput{version}")(
        input_sizes=shape, filter=filters, out_backprop=y, **options)
    yield getattr(ops, f"{kind}BackpropFilter{version}")(
        input=x, filter_sizes=size, out_backprop=y, **options)


def activation(d: Draw, x: Tensor, channels: int) -> Tensor:
    slopes = d.weight([channels])
    choices: list[Callable[[Tensor], Tensor]] = [
        tf.identity, tf.nn.relu, tf.nn.relu6, tf.nn.elu, tf.tanh, tf.sigmoid, tf.nn.silu,
        lambda x: tf.nn.leaky_relu(x, 0.35), lambda x: tf.nn.relu(x) + slopes * tf.nn.relu(-x),
        tf.nn.gelu, lambda x: tf.nn.gelu(x, approximate=True)]
    return d.pick(*choices)(x)


def statistics(d: Draw, channels: int) -> Options:
    return {"scale": d.operand([channels]), "offset": d.operand([channels]),
            "mean": d.weight([channels]), "variance": d.weight([channels], 0.25, 2),
            "epsilon": d.pick(1e-4, 1e-3, 0.25)}


def fusions(d: Draw) -> Iterator[Output]:
    """Chains that Grappler or the converter make one node of."""
    x = d.tensor([1, 3, 3, 2], ties=True)
    for kind in d.some(["product", "convolution", "depthwise"], 2):
        y = (tf.reshape(x, [9, 2]) @ d.weight([2, 4]) if kind == "product" else
             tf.nn.conv2d(x, d.operand([2, 2, 2, 4]), 1, "SAME") if kind == "convolution" else
             ops.DepthwiseConv2dNative(input=x, filter=d.weight([2, 2, 2, 2]), strides=[1] * 4,
                                       padding="SAME"))
        step = d.pick("bias", "bias", "add", "normalise", "none")
        if step == "normalise" and kind != "product":
            y = ops.FusedBatchNormV3(x=y, is_training=False, **statistics(d, 4))[0]
        elif step != "none":
            y = tf.nn.bias_add(y, d.operand([4])) if step == "bias" else y + d.weight([4])
        if d.flag(0.25):
            y += d.tensor([9, 4] if kind == "product" else [1, 3, 3, 4])
        yield activation(d, y, 4)
    yield activation(d, x, 2)


def pools(d: Draw) -> Iterator[Output]:
    x = d.tensor(image_shape(d), ties=d.flag())
    window = {"ksize": [1, *d.shape(2, 2, 3), 1], "strides": per_axis(d)}
    yield in_any_layout(d, lambda x, **options: ops.MaxPool(input=x, **options), x, **window,
                        **padding(d, explicit=True))
    yield in_any_layout(d, lambda x, **options: ops.AvgPool(value=x, **options), x, **window,
                        **padding(d))
    yield ops.MaxPoolV2(input=x, **window, **padding(d))
    yield from ops.MaxPoolWithArgmax(input=x, include_batch_in_index=d.flag(), **window,
                                     **padding(d))
    depth = [1, 1, 1, d.pick(2, 3)]
    yield ValueOnly(ops.MaxPool(input=d.tensor([1, 2, 2, 6]), ksize=depth, strides=depth,
                                **padding(d)))


def volume_pools(d: Draw) -> Iterator[Output]:
    x = d.input(d.distinct(image_shape(d, 3, 1)))
    window = {"ksize": per_axis(d, 3, 3), "strides": per_axis(d, 3), **padding(d)}
    yield in_any_layout(d, lambda x, **options: ops.MaxPool3D(input=x, **options), x, **window)
    yield in_any_layout(d, lambda x, **options: ops.AvgPool3D(input=x, **options), x, **window)


def patches(d: Draw) -> Iterator[Output]:
    x = d.input(d.distinct(image_shape(d)))
    window = {"strides": per_axis(d), "rates": per_axis(d), **padding(d)}
    without_ties = d.values([2, 2, 2]) + np.float32(0.001) * d.distinct([2, 2, 2])
    yield ops.Dilation2D(input=x, filter=without_ties, **window)
    yield ops.ExtractImagePatches(images=x, ksizes=per_axis(d), **window)


def normalisation(d: Draw) -> Iterator[Output]:
    x, given = d.tensor([2, 2, 3, 4]), statistics(d, 4)
    op = d.pick(ops.FusedBatchNorm, ops.FusedBatchNormV2, ops.FusedBatchNormV3)
    yield in_any_layout(
        d, lambda x, **options: op(x=x, is_training=False, **given, **options)[0], x)
    y, mean, variance = op(x=x, is_training=True, exponential_avg_factor=d.pick(1.0, 0.25),
                           **given)[:3]
    yield from (y, ValueOnly(mean), ValueOnly(variance))
    bias = d.operand([4])
    yield in_any_layout(d, lambda x, **options: ops.BiasAdd(value=x, bias=bias, **options), x)
    yield ops.LRN(input=x, depth_radius=d.integer(0, 3), bias=d.number(1, 2),
                  alpha=d.number(0.1, 1), beta=d.pick(0.5, 0.75, 1.0))


def resizing(d: Draw) -> Iterator[Output]:
    # At some pairs of sizes, such as 26 and 22, rounding decides which pixel is nearest.
    length, size = d.pick((26, 22), (14, 46), (2, 82), (d.integer(1, 12), d.integer(1, 12)))
    shape, sizes = d.pick(([1, length, 2, 1], [size, 3]), ([1, 3, length, 1], [1, size]))
    x = d.tensor(shape, d.pick("float32", "float32", "float64", "int32", "uint8"), -9, 9)
    corners, centres = d.pick((False, False), (True, False), (False, True))
    for name in "Bilinear NearestNeighbor Bicubic".split():
        yield getattr(ops, f"Resize{name}")(images=x, size=d.either(sizes, "int32"),
                                            align_corners=corners, half_pixel_centers=centres)


def filtered_resizing(d: Draw) -> Iterator[Output]:
    x, size = d.tensor([1, d.integer(2, 12), d.integer(2, 5), 1]), d.shape(2, 1, 6)
    yield ValueOnly(ops.ResizeArea(images=x, size=size, align_corners=d.flag()))
    yield tf.image.resize(x, size, d.pick("bilinear", "bicubic", "lanczos3"), antialias=True)
    for kernel in d.some("lanczos1 lanczos5 gaussian box mitchellcubic".split(), 2):
        yield ops.ScaleAndTranslate(
            images=x, size=size, scale=[d.pick(0.3, 0.5), d.number(0.5, 3)], kernel_type=kernel,
            translation=[d.pick(0.0, 0.25), d.number(-1, 1)], antialias=d.flag())
    yield ValueOnly(tf.image.adjust_contrast(x, d.number(0, 2)))


def crops(d: Draw) -> Iterator[Output]:
    x, method = d.tensor([2, d.integer(2, 7), d.integer(2, 7), 1]), d.pick("bilinear", "nearest")
    # These put points on the edges of the image and halfway between pixels. A box starts at an
    # eighth, whose products are exact: TensorFlow's builds round those of the others differently.
    boxes = d.input(d.values([3, 4], "int32", -1, 10) / [8, 8, 10, 10], "float32")
    options = {"box_ind": d.operand([3], "int32", 0, 1), "crop_size": d.shape(2, 1, 6),
               "method": method, "extrapolation_value": d.number(-1, 1)}
    yield ValueOnly(ops.CropAndResize(image=x, boxes=boxes, **options))
    boxes = d.input(d.rng.uniform(0, 1, [3, 4]), "float32")
    # For boxes TensorFlow gives the gradient of bilinear sampling, whatever the method.
    yield ops.CropAndResize(image=x, boxes=boxes if method == "bilinear" else d.inputs[-1],
                            **options)


def transforms(d: Draw) -> Iterator[Output]:
    x = d.tensor([2, 4, 5, 1], d.pick("float32", "float32", "uint8"), -9, 9)
    halves = d.values([d.integer(1, 2), 8], ties=True) * [1, 1, 3, 1, 1, 3, 0, 0]
    halves += [1, 0, 0, 0, 1, 0, 0, 0]
    options = {"images": x, "transforms": d.either(halves, "float32"),
               "output_shape": d.shape(2, 3, 5), "interpolation": d.pick("NEAREST", "BILINEAR"),
               "fill_mode": d.pick("CONSTANT", "NEAREST", "REFLECT", "WRAP")}
    yield ValueOnly(ops.ImageProjectiveTransformV2(**options))
    options["transforms"] = halves.astype("float32") + np.float32([0, 0, 0, 0, 0, 0, 0.125, 0.0625])
    yield ValueOnly(ops.ImageProjectiveTransformV3(fill_value=d.number(0, 5), **options))


def suppression(d: Draw) -> Iterator[Output]:
    # Boxes of one height on a grid overlap by exactly the threshold now and then.
    left, width, unit = d.values([8], "int32", 0, 6), d.values([8], "int32", 5, 10), d.pick(1, 0.1)
    boxes = np.stack([0 * left, left, 0 * left + 1, left + width], 1) * unit
    options = {"boxes": d.input(boxes, "float32"), "scores": d.input(d.distinct([8]) * 4 + 4),
               "max_output_size": d.integer(2, 9), "iou_threshold": d.pick(0.5, 0.7, 0.8, 0.9)}
    yield ops.NonMaxSuppressionV2(**options)
    options["score_threshold"] = d.pick(-1.0, 0.125)
    yield ops.NonMaxSuppressionV3(**options)
    options["pad_to_max_output_size"] = d.flag()
    yield from ops.NonMaxSuppressionV4(**options)
    yield from map(ValueOnly, ops.NonMaxSuppressionV5(soft_nms_sigma=d.pick(0.0, 0.5), **options))


RECIPES: list[Recipe] = [
    convolutions, transposed_convolutions, fusions, pools, volume_pools, patches,
    normalisation, resizing, filtered_resizing, crops, transforms, suppression]
