"""The jobs in PyTorch. Each function takes the spec and returns a program on tensors."""

import json
import os
import warnings
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path

from tests.bench.peers.codec import Array, Program, stored_weights
from tests.bench.peers.network import Step, read_steps, run_steps
from tests.bench.peers.published import Network
from tests.bench.published import MODELS
from tests.bench.tensors import Json

torch = import_module("torch")
F = torch.nn.functional
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "linear": lambda x: x, "relu": torch.relu_, "relu6": lambda x: F.relu6(x, inplace=True),
    "softmax": lambda x: x.softmax(-1)}


def device(spec: Json) -> str:
    return "cuda" if spec["gpu"] else "cpu"


def weights_of(spec: Json) -> dict[str, Array]:
    return {name: torch.from_numpy(weight).to(device(spec))
            for name, weight in stored_weights(spec).items()}


def compiled(spec: Json, function: Callable[..., Array]) -> Callable[..., Array]:
    if spec["compiled"]:
        function = torch.compile(function, dynamic=False)
    return function


def inference(function: Callable[..., Array]) -> Program:
    def program(x: Array) -> Sequence[Array]:
        with torch.inference_mode():
            return [function(x)]
    return program


def with_input_gradient(function: Callable[..., Array], first_only: bool = False) -> Program:
    def program(x: Array) -> Sequence[Array]:
        x = x.detach().requires_grad_()
        y = function(x)
        return y.detach(), *torch.autograd.grad(y[0, 0] if first_only else y.sum(), x)
    return program


def dense(w: dict[str, Array], layer: str, x: Array) -> Array:
    return torch.addmm(w[f"{layer}_b"], x, w[f"{layer}_w"])


def layers(w: dict[str, Array], x: Array) -> Array:
    for i in range(3):
        x = dense(w, f"layer{i}", x).tanh_()
    return x


def chain(spec: Json) -> Program:
    return with_input_gradient(compiled(
        spec, lambda x: torch.asinh(torch.atan(torch.sigmoid(x)) * x + torch.floor(x.detach()))))


def mlp(spec: Json) -> Program:
    w = weights_of(spec)
    return with_input_gradient(compiled(spec, lambda x: layers(w, x)))


def training_step(spec: Json) -> Program:
    w = {name: weight.requires_grad_() for name, weight in weights_of(spec).items()}
    loss_of = compiled(spec, lambda x, target: F.mse_loss(layers(w, x), target))

    def program(x: Array, target: Array) -> Sequence[Array]:
        loss = loss_of(x, target)
        return loss.detach(), *torch.autograd.grad(loss, list(w.values()))
    return program


def transformer(spec: Json) -> Program:
    w = weights_of(spec)
    for part in "wb":
        w[f"qkv_{part}"] = torch.cat([w[f"{layer}_{part}"] for layer in "qkv"], -1)

    def normalised(layer: str, x: Array) -> Array:
        return F.layer_norm(x, x.shape[-1:], w[f"{layer}_w"], w[f"{layer}_b"], spec["epsilon"])

    def block(x: Array) -> Array:
        qkv = dense(w, "qkv", normalised("norm1", x)).view(1, len(x), 3, spec["heads"], -1)
        mixed = F.scaled_dot_product_attention(*qkv.permute(2, 0, 3, 1, 4))
        x = x + dense(w, "out", mixed.transpose(1, 2).reshape(x.shape))
        return x + dense(w, "down", F.gelu(dense(w, "up", normalised("norm2", x))))
    return inference(compiled(spec, block))


def lstm(spec: Json) -> Program:
    w = weights_of(spec)
    layer = torch.nn.LSTM(len(w["input_w"]), len(w["recurrent_w"]), device=device(spec))
    layer.requires_grad_(False).load_state_dict({
        "weight_ih_l0": w["input_w"].T, "weight_hh_l0": w["recurrent_w"].T,
        "bias_ih_l0": w["input_b"], "bias_hh_l0": 0 * w["input_b"]})
    return with_input_gradient(lambda x: layer(x)[0].mean(0))


def per_example(spec: Json) -> Program:
    w = weights_of(spec)

    def loss(weights: dict[str, Array], x: Array, target: Array) -> Array:
        for i in range(3):
            x = torch.tanh(x @ weights[f"layer{i}_w"] + weights[f"layer{i}_b"])
        return ((x - target) ** 2).mean()

    each = compiled(spec, torch.func.vmap(torch.func.grad(loss), in_dims=(None, 0, 0)))
    return lambda x, target: list(each(w, x, target).values())


def products(spec: Json) -> Program:
    size = spec["size"]
    first, b = torch.rand(2, size, size, device=device(spec))
    b *= 2 / size

    def mean(scale: Array) -> Array:
        a = first * scale
        for _ in range(spec["count"]):
            a = torch.matmul(a, b)
        return a.mean()
    return inference(mean)


def apply(step: Step, x: Array, other: Array = None) -> Array:
    if step.kind == "conv":
        before, after = step.padding
        if before != after:
            x, before = F.pad(x, step.padding * 2), 0
        x = F.conv2d(x, step.kernel, step.bias, step.stride, before, 1, step.groups)
    elif step.kind == "dense":
        x = torch.addmm(step.bias, x, step.kernel)
    else:
        x = x + other if step.kind == "add" else x.mean((2, 3))
    return ACTIVATIONS[step.activation](x)


def mobilenet(spec: Json) -> Callable[..., Array]:
    steps = read_steps(spec)
    for step in steps:
        if step.kernel is not None:
            step.kernel, step.bias = (torch.from_numpy(weight).to(device(spec))
                                      for weight in (step.kernel, step.bias))
        if step.kind == "conv":
            step.kernel = step.kernel.permute(3, 2, 0, 1).clone(memory_format=torch.channels_last)
    # The permuted image is already channels_last.
    return compiled(spec, lambda image: run_steps(steps, image.permute(0, 3, 1, 2), apply))


def forward(spec: Json) -> Program:
    return inference(mobilenet(spec))


def saliency(spec: Json) -> Program:
    return with_input_gradient(mobilenet(spec), first_only=True)


def in_best_layout(x: Array) -> Array:
    return x.contiguous(memory_format=torch.channels_last) if x.dim() == 4 else x


def published_network(spec: Json) -> Network:
    network = Network(MODELS[spec["name"]])
    network.to(memory_format=torch.channels_last)
    return network


def published_gradient(spec: Json) -> Program:
    """By the pixels, or by the words' embeddings."""
    network = published_network(spec).requires_grad_(False)

    def program(x: Array, mask: Array = None) -> Sequence[Array]:
        x = in_best_layout(x) if mask is None else network.inner.get_input_embeddings()(x)
        x.requires_grad_()
        y = network(x) if mask is None else network(inputs_embeds=x, attention_mask=mask)
        return y.detach(), *torch.autograd.grad(y.square().sum(), x)
    return program


def published_weights(spec: Json) -> Program:
    network = published_network(spec).requires_grad_()
    pairs = json.loads(Path(spec["folder"], "weights.json").read_text()).values()
    weights = [network.get_parameter(name) for name, _ in pairs]

    def program(*inputs: Array) -> Sequence[Array]:
        y = network(*map(in_best_layout, inputs))
        slopes = torch.autograd.grad(y.square().sum(), weights)
        return y.detach(), *(slope.T if transposed else slope
                             for slope, (_, transposed) in zip(slopes, pairs))
    return program


class Replayed:
    """A program as a CUDA graph, captured at the first request, with pinned buffers for results."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.inputs: list[Array] = []

    def capture(self, arrays: Sequence[Array]) -> None:
        self.inputs = [torch.from_numpy(array).cuda() for array in arrays]
        stream = torch.cuda.Stream()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(3):
                results = self.program(*self.inputs)
        torch.cuda.synchronize()
        self.pinned = [torch.empty(result.shape, pin_memory=True) for result in results]
        self.graph = torch.cuda.CUDAGraph()
        try:
            with torch.cuda.graph(self.graph, stream=stream):
                self.results = self.program(*self.inputs)
        except RuntimeError as error:
            print(f"peer: PyTorch runs without a CUDA graph: {error}", flush=True)
            self.graph = None

    def __call__(self, *arrays: Array) -> Sequence[Array]:
        if not self.inputs:
            self.capture(arrays)
        for tensor, array in zip(self.inputs, arrays):
            tensor.copy_(torch.from_numpy(array), non_blocking=True)
        if self.graph is None:
            self.results = self.program(*self.inputs)
        else:
            self.graph.replay()
        for pinned, result in zip(self.pinned, self.results):
            pinned.copy_(result, non_blocking=True)
        torch.cuda.synchronize()
        return [pinned.numpy() for pinned in self.pinned]


def build(spec: Json, make: Callable[[Json], Program] | None = None) -> Program:
    warnings.filterwarnings("ignore", "The given NumPy array is not writable")
    os.environ["TORCHINDUCTOR_FREEZING"] = str(int(spec["program"] in ("forward", "transformer")))
    torch.set_num_threads(spec["threads"])
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    program = (make or globals()[spec["program"]])(spec)
    if spec["gpu"]:
        return Replayed(program)
    return lambda *arrays: [result.numpy() for result in program(*map(torch.from_numpy, arrays))]
