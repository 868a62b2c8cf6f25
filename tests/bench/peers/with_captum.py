"""Integrated gradients by Captum, which runs in the process that has the module."""

from collections.abc import Sequence
from importlib import import_module

from tests.bench.peers import with_torch
from tests.bench.peers.codec import Array, Program
from tests.bench.peers.with_torch import in_best_layout, published_network, torch
from tests.bench.tensors import Json

attr = import_module("captum.attr")


def integrated_gradients(spec: Json) -> Program:
    """From black, or from token 0, for the top class."""
    network = published_network(spec).requires_grad_(False)
    options = {"n_steps": spec["steps"], "internal_batch_size": spec["steps_at_once"]}

    def program(x: Array, mask: Array = None) -> Sequence[Array]:
        if mask is None:
            x = in_best_layout(x)
            method = attr.IntegratedGradients(network)
            return [method.attribute(x, target=network(x).argmax(1), **options).float()]
        method = attr.LayerIntegratedGradients(network, network.inner.get_input_embeddings())
        return [method.attribute(x, torch.zeros_like(x), network(x, mask).argmax(1), (mask,),
                                 **options).sum(-1).float()]
    return program


def build(spec: Json) -> Program:
    return with_torch.build(spec, integrated_gradients)
