#include "engine/run/specialise.h"

enum { LEAST_RUNS = 4, TRIAL_RUNS = 16 };

static bool is_hot(const Plan *plan, const EngineConfig *config)
{
    return plan->runs >= LEAST_RUNS && plan->distinct_kernels <= config->max_kernels &&
           plan->spent >= config->specialise_after * plan->distinct_kernels;
}

typedef struct {
    DeviceGroup *group;
    Scope scope; /* whose failure is not the request's */
    Plan *plan;
    Request request;
    const Deadline *deadline;
} Specialising;

static void build(void *argument)
{
    Specialising *s = argument;
    s->request.exact_sizes = true;
    Plan *exact = plan_cache_get(&s->group->plans, &s->scope, &s->request, *s->deadline);
    plan_check_cost(exact, &s->scope, s->group->plans.config);
    exact->references++;
    s->plan->exact = exact;
}

Plan *specialised_plan(DeviceGroup *group, Plan *plan, const Request *request,
                       const Deadline *deadline)
{
    const double expected_gain = 0.125, noise = 1.1;
    int tier = plan->tier;
    if (tier == TIER_ANY_SIZE && is_hot(plan, group->plans.config)) {
        if (!deadline)
            return NULL;
        if (atomic_compare_exchange_strong(&plan->tier, &tier, TIER_PLANNING)) {
            Specialising s = {group, .plan = plan, .request = *request, .deadline = deadline};
            plan->tier = scope_try(&s.scope, build, &s)         ? TIER_COMPILING
                         : error_is_passing(s.scope.error.code) ? TIER_ANY_SIZE
                                                                : TIER_FINAL;
            scope_free(&s.scope);
        }
    }
    if (tier == TIER_COMPILING &&
        compile_service_ask(group->pool.compiler, &plan->exact->program, expected_gain))
        plan->tier = tier = TIER_ON_TRIAL;
    if (tier == TIER_ON_TRIAL && plan->exact->runs >= TRIAL_RUNS)
        plan->tier = tier = plan->fastest > 0 && plan->exact->fastest > noise * plan->fastest
                                ? TIER_FINAL
                                : TIER_REPLACED;
    return tier == TIER_ON_TRIAL || tier == TIER_REPLACED ? plan->exact : plan;
}

/* Threads may overwrite each other's figures, which only delays the decision. */
void specialise_note_run(Plan *plan, const Run *run, double seconds, bool alone)
{
    if (plan->tier == TIER_ANY_SIZE)
        atomic_store_explicit(&plan->spent, plan->spent + seconds, memory_order_relaxed);
    if (alone && !run->counts.interpreted && (plan->fastest == 0 || seconds < plan->fastest))
        plan->fastest = seconds;
}
