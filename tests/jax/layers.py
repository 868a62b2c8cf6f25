"""Gelu, LayerNorm, Attention, Sort and Shape."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tests.jax.case import Case, node, op_case
from tests.onnx.client import Array, Arrays


def layer_norm(x: Array, scale: Array, bias: Array, axes: tuple[int, ...], epsilon: float) -> Any:
    y = jax.nn.standardize(x, axes, epsilon=epsilon, algorithm="stable") * scale + bias
    return y, x.mean(axes, keepdims=True), jax.lax.rsqrt(x.var(axes, keepdims=True) + epsilon)


def attention(query: Array, key: Array, value: Array, mask: Array = 0.0, causal: bool = False,
              scale: float | None = None, softcap: float = 0) -> Array:
    """jax.nn.dot_product_attention takes its softmax in float32, so this is written out."""
    key, value = (jnp.repeat(x, query.shape[1] // x.shape[1], axis=1) for x in (key, value))
    scores = jnp.einsum("bhqd,bhkd->bhqk", query, key) * (scale or query.shape[-1] ** -0.5)
    boolean = jnp.asarray(mask).dtype == bool
    scores = scores if boolean else scores + mask
    scores = softcap * jnp.tanh(scores / softcap) if softcap else scores
    allowed = jnp.tri(*scores.shape[2:], dtype=bool) | (not causal)
    return jax.nn.softmax(scores, where=allowed & mask if boolean else allowed) @ value


def packed_attention(*tensors: Array) -> Array:
    """Four heads of queries and two of keys and values, side by side in the last axis."""
    y = attention(*(x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)
                    for x, heads in zip(tensors, (4, 2, 2)))).swapaxes(1, 2)
    return y.reshape(*y.shape[:2], -1)


def attention_with_past(query: Array, key: Array, value: Array, mask: Array, past_key: Array,
                        past_value: Array, lengths: Array) -> Any:
    key, value = jnp.concatenate([past_key, key], 2), jnp.concatenate([past_value, value], 2)
    mask = mask & jnp.tri(query.shape[2], key.shape[2], past_key.shape[2], dtype=bool)
    mask = mask & (jnp.arange(key.shape[2]) < lengths[:, None, None, None])
    return attention(query, key, value, mask), key, value


def sort(x: Array, **options: Any) -> Any:
    """At ties, the gradient of a descending jnp.sort does not follow its own argsort."""
    order = jnp.argsort(x, **options).astype(jnp.int32)
    return jnp.take_along_axis(x, order, options.get("axis", -1)), order


def sorted_product(x: Arrays) -> list[Array]:
    return [jnp.sort(x["x"]) * jnp.sin(x["x"])]


def cases(seeds: range) -> Iterator[Case]:
    random = np.random.default_rng(seeds.start)

    def normal(**shapes: tuple[int, ...]) -> Arrays:
        return {name: random.normal(0, 1.5, shape) for name, shape in shapes.items()}

    for form in ("none", "tanh"):
        yield op_case(f"Gelu_{form}", "Gelu", normal(x=(4, 7)),
                      partial(jax.nn.gelu, approximate=form == "tanh"), approximate=form)

    yield op_case("LayerNorm", "LayerNorm", normal(x=(3, 5), scale=(5,), bias=(5,)),
                  partial(layer_norm, axes=(1,), epsilon=1e-5), 3)
    yield op_case("LayerNorm_axes", "LayerNorm", normal(x=(2, 30, 40), scale=(30, 40), bias=(1,)),
                  partial(layer_norm, axes=(1, 2), epsilon=0.1), 3, axis=1, epsilon=0.1)

    small = normal(q=(1, 2, 3, 2), k=(1, 1, 4, 2), v=(1, 1, 4, 3))
    large = normal(q=(2, 4, 33, 16), k=(2, 2, 40, 16), v=(2, 2, 40, 8))
    allowed = (random.random((33, 40)) < 0.6) | (np.arange(40) == 0)
    yield op_case("Attention", "Attention", small, attention)
    yield op_case("Attention_causal", "Attention", large,
                  partial(attention, causal=True, scale=0.3), is_causal=1, scale=0.3)
    yield op_case("Attention_mask", "Attention", {**large, "mask": allowed}, attention)
    yield op_case("Attention_softcap", "Attention", {**small, **normal(mask=(3, 4))},
                  partial(attention, causal=True, softcap=2), isCausal=True, softcap=2)
    yield op_case("Attention_packed", "Attention", normal(q=(2, 3, 8), k=(2, 5, 4), v=(2, 5, 2)),
                  packed_attention, qNumHeads=4, kvNumHeads=2)
    inputs = {**normal(q=(2, 2, 3, 2), k=(2, 1, 3, 2), v=(2, 1, 3, 1)), "mask": allowed[:3, :5],
              **normal(old_k=(2, 1, 2, 2), old_v=(2, 1, 2, 1)), "lengths": np.array([5, 3])}
    yield op_case("Attention_past", "Attention", inputs, attention_with_past, 3, isCausal=True)

    yield op_case("Sort", "Sort", normal(x=(3, 300)), sort, 2)
    yield op_case("Sort_ties", "Sort", {"x": random.integers(0, 4, (5, 2, 3)).astype(float)},
                  partial(sort, axis=0, descending=True), 2, axis=0, descending=True)
    yield Case("Sort_product", normal(x=(2, 9)),
               [node("sorted", "Sort", ["x"]), node("sine", "Sin", ["x"]),
                node("y", "Mul", ["sorted", "sine"])], ["y"], sorted_product)

    yield op_case("Shape", "Shape", normal(x=(2, 3, 4)), lambda x: jnp.array(x.shape[1:]), start=1)
