"""The jobs that need no models folder. Each is a row of JOBS."""

from functools import partial

from tests.bench import protocols, science, workloads
from tests.bench.job import Case, Job
from tests.bench.workloads import chain

FRAMEWORKS = ("pytorch", "jax")
WITH_TFJS = (*FRAMEWORKS, "tfjs-wasm")


def products(size: int, count: int, peer: str, one_core: bool) -> Job:
    return Job(f"product-{size}", partial(workloads.chained_products, size=size, count=count),
               peers=(peer,), program="products", settings={"size": size, "count": count},
               flops=count * 2 * size**3, alone=True, one_core=one_core)


CORE_PRODUCT = products(1024, 4, "onnxruntime", one_core=True)
GPU_PRODUCT = products(4096, 8, "pytorch", one_core=False)

JOBS = [
    Job("healthz", lambda _: Case(b""), connections=64, bodies=1, route="/healthz",
        read=lambda _: {}),
    Job("chain-12", partial(chain, count=12), connections=64, bodies=16, baseline="healthz",
        peers=WITH_TFJS, program="chain"),
    Job("chain-30k-json", partial(chain, count=30_000), connections=8,
        peers=WITH_TFJS, program="chain"),
    Job("chain-1m-b64", partial(chain, count=1_000_000, b64=True),
        peers=WITH_TFJS, program="chain"),
    Job("mlp", workloads.mlp, connections=16, bodies=4, model="bench-mlp",
        define=workloads.mlp_model, peers=WITH_TFJS, program="mlp"),
    Job("training-step", workloads.training_step, connections=8, model="bench-mlp",
        define=workloads.mlp_model, peers=FRAMEWORKS, program="training_step"),
    Job("transformer", workloads.transformer, connections=8, model="bench-transformer",
        define=workloads.transformer_model, peers=FRAMEWORKS, program="transformer",
        settings={"heads": workloads.HEADS, "epsilon": workloads.EPSILON}),
    Job("product-512", partial(workloads.posted_product, size=512), flops=2 * 512**3),
    CORE_PRODUCT,
    Job("ode", science.epidemic, connections=8, bodies=4, peers=("jax",), program="epidemic",
        settings={"steps": science.ODE_STEPS, "step": science.ODE_STEP, "doubles": True}),
    *(Job(f"wave-{side}", partial(science.wave, side=side), peers=("jax",), program="wave",
          settings={"steps": science.WAVE_STEPS}) for side in (64, 512)),
    *(Job(f"gaussian-{points}", partial(science.gaussian_process, points=points), peers=("jax",),
          program="gaussian_process", settings={"doubles": True}) for points in (50, 1000)),
    *(Job(f"lstm-{steps}", partial(science.lstm, steps=steps), model="bench-lstm",
          define=science.lstm_model, peers=("pytorch",), program="lstm") for steps in (256, 1000)),
    Job("per-example", science.per_example, model="bench-small", define=science.small_model,
        peers=("pytorch",), program="per_example"),
    *protocols.JOBS,
]
