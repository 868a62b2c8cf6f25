/* A compiled request. But for its atomics it is immutable, and it is shared by every request with
 * the same query and the same dtypes and shapes. */
#pragma once

#include "engine/compile/program.h"
#include "engine/engine.h"
#include "engine/ops/host.h"

#include <stdatomic.h>

enum { FEED_ENTROPY = -1, FEED_DATA = -2 };

/* Where the data of an INPUT node comes from. */
typedef struct {
    int input; /* of the request, or one of the above */
    DType dtype;
    const Word *data;
} Feed;

/* How far a plan has come toward kernels for its exact sizes. */
enum { TIER_FINAL, TIER_ANY_SIZE, TIER_PLANNING, TIER_COMPILING, TIER_ON_TRIAL, TIER_REPLACED };

/* Why a target cannot run a request, and the error if no other can. */
typedef struct {
    ErrorCode code;
    const char *reason;
} Lack;

#define LACKS_64_BITS ", and GLES computes in 32 bits"

typedef struct Plan {
    Scope scope;
    atomic_int references;
    Program program;
    LIST(Feed) feeds; /* by input_index */
    /* The program's results are those of the reply, which has no data, then a word for each
     * check, and with "iterate" one for its steps. The nodes in the checks and the stage are gone.
     */
    Reply reply;
    LIST(Check) checks;
    const Stage *stage; /* if set, the results are its inputs */
    Lack lack;          /* if it has a reason, the plan is empty */
    bool demoted; /* a last word follows those, to check that all int64 values fitted in int32 */
    const bool *derived; /* by result, whether it depends on a derivative; NULL if none does */
    bool profiled;
    bool streams_weights; /* for long enough that it gains from sharing them with other requests */
    atomic_int runs;      /* so far, up to some thousands */
    atomic_bool compiled; /* its shaders are known to have been */
    bool exact_sizes;
    atomic_int tier;
    struct Plan *exact;            /* from TIER_COMPILING on. This plan holds it. */
    _Atomic double spent, fastest; /* seconds on the device: in all, and of a compiled run */
    atomic_bool unbatchable;
    atomic_bool queued; /* for the first time */
    _Atomic double
        seconds; /* that a request keeps a worker busy, but for compiling; 0 if unknown */
    int distinct_kernels;
    size_t largest_tensor, result_bytes;
    double timeout; /* in seconds; 0 if the request set none */
} Plan;

/* Fails the scope if running it would pass a limit. */
void plan_check_cost(const Plan *plan, Scope *scope, const EngineConfig *config);
/* The same for waiting until its kernels are compiled. */
void plan_check_kernels(const Plan *plan, Scope *scope, const EngineConfig *config);
