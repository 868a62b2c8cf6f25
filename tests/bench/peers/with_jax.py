"""The jobs in JAX. Each function takes the spec and returns a program for jit to compile."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module

from tests.bench.peers.codec import Array, Program, np, stored_weights
from tests.bench.peers.network import Step, read_steps, run_steps
from tests.bench.tensors import Json

jax = import_module("jax")
jnp = import_module("jax.numpy")


def with_input_gradient(function: Callable[[Array], Array], first_only: bool = False) -> Program:
    def program(x: Array) -> Sequence[Array]:
        y, pull_back = jax.vjp(function, x)
        dy = jnp.zeros_like(y).at[0, 0].set(1) if first_only else jnp.ones_like(y)
        return y, *pull_back(dy)
    return program


def dense(w: dict[str, Array], layer: str, x: Array) -> Array:
    return x @ w[f"{layer}_w"] + w[f"{layer}_b"]


def layers(w: dict[str, Array], x: Array) -> Array:
    for i in range(3):
        x = jnp.tanh(dense(w, f"layer{i}", x))
    return x


def chain(_: Json) -> Program:
    """jaxlib 0.10.2 gets arctan wrong on long arrays on a CPU, and arctan2(s, 1) with it."""
    return with_input_gradient(
        lambda x: jnp.arcsinh(jnp.arctan2(2 * jax.nn.sigmoid(x), 2) * x + jnp.floor(x)))


def mlp(spec: Json) -> Program:
    return with_input_gradient(partial(layers, stored_weights(spec)))


def training_step(spec: Json) -> Program:
    weights = stored_weights(spec)

    def program(x: Array, target: Array) -> Sequence[Array]:
        loss, slopes = jax.value_and_grad(lambda w: jnp.mean((layers(w, x) - target) ** 2))(weights)
        return loss, *(slopes[name] for name in weights)
    return program


def transformer(spec: Json) -> Program:
    w = stored_weights(spec)

    def normalised(layer: str, x: Array) -> Array:
        return jax.nn.standardize(x, epsilon=spec["epsilon"]) * w[f"{layer}_w"] + w[f"{layer}_b"]

    def program(x: Array) -> Sequence[Array]:
        first = normalised("norm1", x)
        q, k, v = (dense(w, layer, first).reshape(len(x), spec["heads"], -1) for layer in "qkv")
        x = x + dense(w, "out", jax.nn.dot_product_attention(q, k, v).reshape(x.shape))
        hidden = jax.nn.gelu(dense(w, "up", normalised("norm2", x)), approximate=False)
        return [x + dense(w, "down", hidden)]
    return program


def epidemic(spec: Json) -> Program:
    step = spec["step"]

    def misfit(rates: Array, start: Array) -> Array:
        def slope(u: Array) -> Array:
            flows = [rates[0] * u[0] * u[2], *(rates[i] * u[i] for i in (1, 2, 3))]
            return jnp.stack([flows[i - 1] - flows[i] for i in range(4)])

        def advance(u: Array, _: None) -> tuple[Array, Array]:
            k = [slope(u)]
            for share in (0.5, 0.5, 1):
                k.append(slope(u + k[-1] * (share * step)))
            return u + (k[0] + 2 * (k[1] + k[2]) + k[3]) * (step / 6), u

        return jnp.sum((jax.lax.scan(advance, start, length=spec["steps"])[1] - 0.25) ** 2)
    return lambda rates, start: list(jax.value_and_grad(misfit)(rates, start))


def wave(spec: Json) -> Program:
    def energy(speed: Array) -> Array:
        def advance(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
            u, before = state
            p = jnp.pad(u, 1)
            laplacian = p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * u
            return (2 * u - before + speed**2 * laplacian, u), None

        bump = jnp.exp(-jnp.linspace(-8, 8, len(speed)) ** 2)
        start = bump[:, None] * bump
        return jnp.sum(jax.lax.scan(advance, (start, start), length=spec["steps"])[0][0] ** 2)
    return lambda speed: list(jax.value_and_grad(energy)(speed))


def gaussian_process(_: Json) -> Program:
    def loss(logs: Array, t: Array, y: Array) -> Array:
        length, amplitude, noise = jnp.exp(logs) ** 2
        signal = amplitude * jnp.exp(-0.5 / length * (t[:, None] - t) ** 2)
        factor = jnp.linalg.cholesky(signal + noise * jnp.eye(len(t)))
        z = jax.scipy.linalg.solve_triangular(factor, y, lower=True)
        return jnp.sum(z**2 / 2 + jnp.log(jnp.diag(factor)))
    return lambda *inputs: list(jax.value_and_grad(loss)(*inputs))


def depthwise_by_slices(step: Step, x: Array) -> Array:
    """On a CPU, XLA fuses this into a loop that is several times faster than its own kernel."""
    x = jnp.pad(x, [(0, 0), step.padding, step.padding, (0, 0)])
    size = len(step.kernel)
    height, width = (side - size + 1 for side in x.shape[1:3])
    return sum(jax.lax.slice(x, (0, i, j, 0), (len(x), i + height, j + width, step.groups),
                             (1, step.stride, step.stride, 1)) * step.kernel[i, j, 0]
               for i in range(size) for j in range(size))


def apply(gpu: bool, step: Step, x: Array, other: Array = None) -> Array:
    if step.kernel is None:
        return x + other if step.kind == "add" else x.mean((1, 2))
    if step.kind == "dense" or (len(step.kernel) == 1 and not gpu):
        x = x @ step.kernel.reshape(step.kernel.shape[-2:])
    elif step.groups > 1 and not gpu:
        x = depthwise_by_slices(step, x)
    else:
        x = jax.lax.conv_general_dilated(
            x, step.kernel, [step.stride] * 2, [step.padding] * 2,
            dimension_numbers=("NHWC", "HWIO", "NHWC"), feature_group_count=step.groups)
    x = x + step.bias
    return x if step.activation == "linear" else getattr(jax.nn, step.activation)(x)


def mobilenet(spec: Json) -> Callable[[Array], Array]:
    return partial(run_steps, read_steps(spec), apply=partial(apply, spec["gpu"]))


def forward(spec: Json) -> Program:
    network = mobilenet(spec)
    return lambda image: [network(image)]


def saliency(spec: Json) -> Program:
    return with_input_gradient(mobilenet(spec), first_only=True)


def build(spec: Json) -> Program:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # Several processes share the GPU.
    jax.config.update("jax_platforms", "cuda,cpu" if spec["gpu"] else "cpu")
    jax.config.update("jax_default_matmul_precision", "highest")
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    jax.config.update("jax_enable_x64", spec.get("doubles", False))
    program = jax.jit(globals()[spec["program"]](spec))
    if spec["gpu"]:
        jax.devices("cuda")  # Fails rather than let the CPU stand in.
        return lambda *arrays: jax.device_get(program(*arrays))
    return lambda *arrays: [np.asarray(result) for result in program(*arrays)]
