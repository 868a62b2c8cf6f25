#include "engine/plan/plan.h"

static void check_bytes(Scope *scope, size_t bytes, const char *need, const char *flag,
                        int64_t limit)
{
    if (bytes > (size_t)limit)
        scope_fail(scope, ERR_LIMIT_EXCEEDED, "%s %zu MiB, and the limit (%s) is %lld MiB", need,
                   CEIL_DIV(bytes, 1 << 20), flag, (long long)(limit >> 20));
}

/* What is computed from weights alone counts too, though only a first request does that work. */
void plan_check_cost(const Plan *plan, Scope *scope, const EngineConfig *config)
{
    const Program *setup = plan->program.setup;
    check_bytes(scope, plan->result_bytes, "the results would take", "--max-result",
                config->max_result);
    check_bytes(scope, MAX(plan->reply.bytes, setup ? setup->bytes : 0), "the request needs",
                "--max-memory", config->max_memory);
    check_bytes(scope, plan->largest_tensor, "a tensor would take", "--max-tensor",
                config->max_tensor);
    if (plan->distinct_kernels > config->max_kernels)
        scope_fail(scope, ERR_LIMIT_EXCEEDED,
                   "the request needs %d distinct kernels, and the limit (--max-kernels) is %d",
                   plan->distinct_kernels, config->max_kernels);
    double flops = plan->program.least_flops + (setup ? setup->flops : 0);
    if (flops > config->max_flops)
        scope_fail(scope, ERR_LIMIT_EXCEEDED,
                   "the request needs about %.3g operations, and the limit (--max-flops) is %.3g",
                   flops, config->max_flops);
}
