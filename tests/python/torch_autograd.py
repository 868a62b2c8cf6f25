"""Captum and PyTorch's own tools give the same on a served model as on the local module."""

import copy
import io
import os
import unittest
from collections.abc import Callable
from functools import cache
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from captum import attr
from torch import func, nn
from torch.autograd import forward_ad, functional, gradcheck, gradgradcheck

import gradserve
from tests.python.support import KEY, server


class Mixed(nn.Module):  # type: ignore[misc]
    """Inputs and outputs of floats and of integers, with examples that mix."""

    def __init__(self) -> None:
        super().__init__()
        self.table, self.linear = nn.Embedding(5, 3), nn.Linear(3, 2)

    def forward(self, a: Any, ids: Any, b: Any) -> Any:
        hidden = torch.tanh(a * self.table(ids) + b.mean(0))
        return self.linear(hidden), hidden.argmax(1), (a * b).sin().sum(1), torch.sqrt(a + 2)


@cache
def classifier() -> tuple[Any, gradserve.Model, Any]:
    torch.manual_seed(0)
    local = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.GELU(), nn.MaxPool2d(2),
                          nn.Flatten(), nn.Linear(36, 5)).eval()
    return local, server().put("classifier", local, torch.rand(1, 3, 8, 8)), torch.rand(3, 3, 8, 8)


@cache
def mixed() -> tuple[Any, gradserve.Model, Any, Any, Any]:
    torch.manual_seed(0)
    local, (a, b) = Mixed().double(), torch.rand(2, 2, 3, dtype=torch.float64)
    ids = torch.tensor([4, 1])
    return local, server().put("mixed", local, a, ids, b), a, ids, b


def compare(use: Callable[[Any], Any], local: Any, served: Any) -> None:
    results = []
    for model in served, local:
        torch.manual_seed(1)
        np.random.seed(1)
        results.append(use(model))
    torch.testing.assert_close(*results)


class Captum(unittest.TestCase):
    def test_methods(self) -> None:
        local, served, x = classifier()
        baselines = torch.rand(4, 3, 8, 8)
        methods: dict[str, tuple[Any, dict[str, Any]]] = {
            "IntegratedGradients": (attr.IntegratedGradients, {"n_steps": 8}),
            "in parts": (attr.IntegratedGradients, {"n_steps": 8, "internal_batch_size": 9,
                                                    "return_convergence_delta": True}),
            "Saliency": (attr.Saliency, {}),
            "InputXGradient": (attr.InputXGradient, {}),
            "NoiseTunnel": (lambda model: attr.NoiseTunnel(attr.Saliency(model)), {}),
            "GradientShap": (attr.GradientShap, {"baselines": baselines}),
            "Occlusion": (attr.Occlusion, {"sliding_window_shapes": (3, 4, 4), "strides": 4}),
            "FeatureAblation": (attr.FeatureAblation, {"perturbations_per_eval": 64}),
            "ShapleyValueSampling": (attr.ShapleyValueSampling, {
                "n_samples": 2, "feature_mask": torch.arange(3).reshape(1, 3, 1, 1)}),
        }
        for name, (method, options) in methods.items():
            with self.subTest(name):
                compare(lambda model: method(model).attribute(
                    x.clone().requires_grad_(), target=[2, 0, 4], **options), local, served)

    def test_several_inputs(self) -> None:
        local, served, a, ids, b = mixed()
        compare(lambda model: attr.IntegratedGradients(lambda a, b, ids: model(a, ids, b)[0])
                .attribute((a, b), target=1, additional_forward_args=ids, n_steps=4), local, served)


class Autograd(unittest.TestCase):
    def test_functional(self) -> None:
        local, served, x = classifier()
        x, v = x[:1], x[1:2]
        uses: dict[str, Callable[[Any], Any]] = {
            "hvp": lambda f: functional.hvp(lambda x: f(x).logsumexp(1).sum(), x, v),
            "vhp": lambda f: functional.vhp(lambda x: f(x).square().sum(), x, v),
            "jvp": lambda f: functional.jvp(f, x, v),
            "jacobian": lambda f: functional.jacobian(f, x),
        }
        for name, use in uses.items():
            with self.subTest(name):
                compare(use, local, served)

    def test_several_inputs_and_outputs(self) -> None:
        local, served, a, ids, b = mixed()

        def floats(model: Any) -> Callable[[Any, Any], Any]:
            return lambda a, b: model(a, ids, b)[::2]

        def loss(model: Any) -> Callable[[Any, Any], Any]:
            return lambda a, b: floats(model)(a, b)[0].exp().sum() * floats(model)(a, b)[1].sum()

        def in_a(model: Any) -> Callable[[Any], Any]:
            return lambda a: loss(model)(a, b)

        def dual(model: Any) -> Any:
            with forward_ad.dual_level():
                return forward_ad.unpack_dual(model(forward_ad.make_dual(a, b), ids, b)[0])

        uses: dict[str, Callable[[Any], Any]] = {
            "values": lambda f: f(a, ids, b),
            "hessian": lambda f: functional.hessian(loss(f), (a, b)),
            "vectorized": lambda f: functional.hessian(loss(f), (a, b), vectorize=True),
            "forward": lambda f: functional.jacobian(floats(f), (a, b), vectorize=True,
                                                     strategy="forward-mode"),
            "dual": dual,
            "grad": lambda f: func.grad(loss(f), (0, 1))(a, b),
            "jvp": lambda f: func.jvp(floats(f), (a, b), (b, a)),
            "jacrev": lambda f: func.jacrev(floats(f))(a, b),
            "func.hessian": lambda f: func.hessian(in_a(f))(a),
            "forward twice": lambda f: func.jacfwd(func.jacfwd(in_a(f)))(a),
            "reverse of forward": lambda f: func.jacrev(func.jacfwd(in_a(f)))(a),
            "vmap": lambda f: func.vmap(f, (1, None, None))(torch.stack([a, b, a * b], 1), ids, b),
            "vmap of grad": lambda f: func.vmap(func.grad(in_a(f)))(torch.stack([a, b])),
        }
        for name, use in uses.items():
            with self.subTest(name):
                compare(use, local, served)

    def test_finite_differences(self) -> None:
        _, served, a, ids, b = mixed()
        inputs = a.clone().requires_grad_(), ids, b.clone().requires_grad_()
        self.assertTrue(gradcheck(served, inputs, check_forward_ad=True, fast_mode=True))
        self.assertTrue(gradgradcheck(served, inputs, check_fwd_over_rev=True, fast_mode=True))

    def test_fifth_order(self) -> None:
        local, served, a, ids, b = mixed()

        def fifth(model: Any) -> Any:
            x = a.clone().requires_grad_()
            y = model(x, ids, b)[0]
            for _ in range(5):
                (y,) = torch.autograd.grad(y.sin().sum(), x, create_graph=True)
            return y

        compare(fifth, local, served)

    def test_an_unused_output_adds_no_nan(self) -> None:
        local, served, a, ids, b = mixed()
        compare(lambda f: func.grad(lambda a: f(a, ids, b)[0].sum())(a - 5), local, served)

    def test_arrays_beside_tensors_are_constants(self) -> None:
        local, served, a, ids, b = mixed()
        x, changing = a.clone().requires_grad_(), b.numpy().copy()
        y = served(x, b=changing, ids=ids.tolist())[2]
        changing[:] = 0
        torch.testing.assert_close(torch.autograd.grad(y.sum(), x),
                                   torch.autograd.grad(local(x, ids, b)[2].sum(), x))

    def test_dtypes(self) -> None:
        for dtype in torch.float16, torch.bfloat16, torch.float32, torch.float64:
            name = str(dtype).removeprefix("torch.")
            model = server().put("square", {"name": "y", "op": "Square", "inputs": ["x"]},
                                 x=gradserve.Spec([-1], name))
            for given in dtype, torch.float64:
                x = torch.tensor([1.5, 9, -3], dtype=given, requires_grad=True)
                y = model(x[::2])
                y.sum().backward()
                torch.testing.assert_close(y, torch.tensor([2.25, 9], dtype=dtype))
                torch.testing.assert_close(x.grad, torch.tensor([3, 0, -6], dtype=given))

    def test_training_through_a_served_layer(self) -> None:
        local, served, x = classifier()

        def train(layer: Any) -> Any:
            net = copy.deepcopy(nn.Sequential(nn.Conv2d(3, 3, 1), layer, nn.Linear(5, 1)))
            optimizer = torch.optim.SGD([*net[0].parameters(), *net[2].parameters()], 0.1)
            for _ in range(3):
                optimizer.zero_grad()
                net(x).square().mean().backward()
                optimizer.step()
            return net[0].weight, net[2].weight

        compare(train, local, served.module())

    def test_a_checkpoint_has_no_key(self) -> None:
        local, served, x = classifier()
        torch.save(nn.Sequential(served.module()), file := io.BytesIO())
        self.assertNotIn(KEY.encode(), file.getvalue())
        with patch.dict(os.environ, GRADSERVE_API_KEY=KEY):
            loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
        compare(lambda model: model(x), local, loaded)
