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
    size_t bytes = plan->program.bytes;
    double flops = plan->program.least_flops;
    for (int i = 0; i < plan->program.setups.count; i++) {
        bytes = MAX(bytes, plan->program.setups.at[i].bytes);
        flops += plan->program.setups.at[i].flops;
    }
    check_bytes(scope, plan->result_bytes, "the results would take", "--max-result",
                config->max_result);
    check_bytes(scope, bytes, "the request needs", "--max-memory", config->max_memory);
    check_bytes(scope, plan->largest_tensor, "a tensor would take", "--max-tensor",
                config->max_tensor);
    if (flops > config->max_flops)
        scope_fail(scope, ERR_LIMIT_EXCEEDED,
                   "the request needs about %.3g operations, and the limit (--max-flops) is %.3g",
                   flops, config->max_flops);
}

void plan_check_kernels(const Plan *plan, Scope *scope, const EngineConfig *config)
{
    if (plan->distinct_kernels > config->max_kernels)
        scope_fail(scope, ERR_LIMIT_EXCEEDED,
                   "the request needs %d distinct kernels, and the limit (--max-kernels) is %d",
                   plan->distinct_kernels, config->max_kernels);
}
