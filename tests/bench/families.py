"""How the time of each family of ops grows. A family is a row of FAMILIES."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tests.bench.client import await_compiler, fetch
from tests.bench.graph import Graph
from tests.bench.tensors import Json

WARM_RUNS = 5
TOLERATED = 2  # times the allowed ratio, since the larger size also outgrows the caches
ROW = "{:<22} {:>9} {:>9} {:>9} {:>9} {:>6} {:>8}  {}"


def linear(n: int) -> float:
    return n


def n_log_n(n: int) -> float:
    return n * math.log(n)


def quadratic(n: int) -> float:
    return n * n


@dataclass(frozen=True)
class Family:
    name: str
    usual: int
    build: Callable[[Graph, int], str]  # for a size; returns the name of the result
    cost: Callable[[int], float] = linear
    large: int = 0  # where ten times the usual size will not do

    @property
    def sizes(self) -> tuple[int, int]:
        return self.usual, self.large or 10 * self.usual

    def request(self, size: int) -> Json:
        g = Graph()
        total = g.op("Sum", self.build(g, size))
        return {"nodes": g.nodes, "outputs": [total, *g.outputs], **g.fields}


def images(g: Graph, batch: int, side: int = 56) -> str:
    return g.random(batch, side, side, 64)


def chain(g: Graph, n: int) -> str:
    x = g.random(n)
    return g.op("Tanh", g.op("Multiply", g.op("Sigmoid", x), x))


def fft(g: Graph, n: int) -> str:
    return g.op("ComplexAbs", g.op("FFT", g.op("Complex", g.random(n), g.random(n))))


def suppression(g: Graph, n: int) -> str:
    corners = g.uniform(n, 2)
    boxes = g.op("Concat", corners, g.op("Add", corners, 0.1), axis=1)
    return g.op("NonMaxSuppressionV3", boxes, g.uniform(n), maxOutputSize=100)


def jacobian(g: Graph, n: int) -> str:
    x = g.random(n)
    return g.stored(g.op("Jacobian", g.op("Softmax", x), x))


def loop(g: Graph, steps: int) -> str:
    following = g.op("Sub", "w", g.op("Multiply", g.op("Grad", g.op("Cosh", "w"), "w"), 0.01))
    g.fields = {"inputs": {"w": [1] * 100}, "iterate": {"steps": steps, "carry": {"w": following}}}
    return following


MILLION = 1_000_000
FILTER = (3, 3, 64, 64)
POOL: Json = {"filterSize": 3, "strides": 2, "pad": "same"}

# The sizes of the families on images count images; the others count elements, rows or steps.
FAMILIES = [
    Family("operand", MILLION, lambda g, n: g.random(n)),
    Family("elementwise", MILLION, chain),
    Family("reduce-inner", 1000, lambda g, n: g.op("Max", g.random(1000, n), axis=1)),
    Family("reduce-outer", 1000, lambda g, n: g.op("Max", g.random(n, 1000), axis=0)),
    Family("softmax", 1000, lambda g, n: g.op("Softmax", g.random(1000, n))),
    Family("transpose", 1000, lambda g, n: g.stored(g.op(
        "Neg", g.op("Transpose", g.random(1000, n))))),
    Family("concat", 500, lambda g, n: g.op(
        "Concat", g.random(1000, n), g.random(1000, n), axis=1)),
    Family("matmul", 512, lambda g, n: g.op("MatMul", g.random(512, n), g.random(n, 512))),
    Family("einsum", 128, lambda g, n: g.op(
        "Einsum", g.random(8, n, 64), g.random(8, 128, 64), g.random(8, 128, 64),
        equation="bqd,bkd,bke->bqe")),
    Family("conv2d", 1, lambda g, n: g.op("Conv2D", images(g, n), g.random(*FILTER), pad="same")),
    Family("conv2d-input-grad", 1, lambda g, n: g.op(
        "Conv2DBackpropInput", images(g, n), g.random(*FILTER), pad="same",
        inputShape=[n, 56, 56, 64])),
    Family("conv2d-filter-grad", 1, lambda g, n: g.op(
        "Conv2DBackpropFilter", images(g, n), images(g, n), pad="same", filterShape=FILTER)),
    Family("depthwise", 4, lambda g, n: g.op(
        "DepthwiseConv2dNative", images(g, n), g.random(3, 3, 64, 1), pad="same")),
    Family("max-pool", 4, lambda g, n: g.op("MaxPool", images(g, n), **POOL)),
    Family("max-pool-grad", 4, lambda g, n: g.op(
        "MaxPoolGrad", images(g, n, 28), images(g, n), **POOL)),
    Family("resize", 4, lambda g, n: g.op("ResizeBilinear", images(g, n, 28), size=[56, 56])),
    Family("resize-grad", 4, lambda g, n: g.op(
        "ResizeBilinearGrad", images(g, n, 28), images(g, n))),
    Family("gather", 10_000, lambda g, n: g.op("Gather", g.random(n, 64), g.indices(n, n))),
    Family("scatter", 100_000, lambda g, n: g.op(
        "ScatterNd", g.indices(n, n, 1), g.random(n), shape=[n]), n_log_n),
    Family("segment-sum", 10_000, lambda g, n: g.op(
        "UnsortedSegmentSum", g.random(n, 64), g.indices(n // 10, n), numSegments=n // 10),
        n_log_n),
    Family("cumsum", MILLION, lambda g, n: g.op("Cumsum", g.random(n))),
    Family("top-5", MILLION, lambda g, n: g.op("TopK", g.random(n), k=5)),
    Family("sort", 100_000, lambda g, n: g.op("TopK", g.random(n), k=n), n_log_n),
    Family("fft-power-of-two", 2**16, fft, n_log_n, large=2**19),
    Family("fft-prime", 10_007, fft, n_log_n, large=100_003),
    Family("unique", 100_000, lambda g, n: g.op("Unique", g.indices(n // 4, n))),
    Family("nms", 10_000, suppression, n_log_n),
    Family("jacobian", 300, jacobian, quadratic),
    Family("loop", 1000, loop),
]


def best_ms(url: str, body: Json) -> float:
    """Each worker compiles its own shaders, so any run may be cold. Those do not count."""
    warm: list[float] = []
    while len(warm) < WARM_RUNS:
        compiled, start = await_compiler(url), time.perf_counter()
        fetch(url + "/v1/run", body)
        seconds = time.perf_counter() - start
        if await_compiler(url) == compiled:
            warm.append(seconds)
    return 1000 * min(warm)


def report(url: str, names: Sequence[str]) -> None:
    """Print a row for each named family, or for all if none is named."""
    print(ROW.format("family", "size", "ms", "size", "ms", "ratio", "allowed", "").rstrip())
    for family in FAMILIES:
        if names and family.name not in names:
            continue
        usual, large = family.sizes
        first, second = (best_ms(url, family.request(size)) for size in family.sizes)
        ratio, allowed = second / first, family.cost(large) / family.cost(usual)
        print(ROW.format(family.name, usual, f"{first:.1f}", large, f"{second:.1f}", f"{ratio:.1f}",
                         f"{allowed:.1f}", "too steep" if ratio > TOLERATED * allowed else "")
              .rstrip(), flush=True)
