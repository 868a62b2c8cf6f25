/* Runs bodies of /v1/run on an engine in this process. */
#pragma once

#include "engine/engine.h"
#include "tests/support/tensors.h"

/* NATIVE and CAREFUL, whose every plan is a careful one, use the cpu, as do those named for it or
 * for its interpreter. GPU_AND_CPU is "auto" with a GLES device taken for hardware. The rest use
 * GLES. A test takes the first few as its rows.
 *
 * They wait for their kernels, which have exact sizes unless the name says otherwise. With WAY set
 * to "any-size" none has, and with "interpreted" the cpu also compiles none. */
typedef enum {
    DEFAULT_ENGINE,
    NATIVE,
    MINIMUM_LIMITS,
    SHARED_TILES,
    CAREFUL,
    UNFUSED,
    DISCRETE,
    GPU_AND_CPU,
    ANY_SIZE_GLES,
    ANY_SIZE_NATIVE,
    ANY_SIZE_INTERPRETER,
    INTERPRETER,
} Variant;
enum {
    BOTH_DEVICES = NATIVE + 1,
    DEVICES_AND_LIMITS = MINIMUM_LIMITS + 1,
    OTHER_WAYS = INTERPRETER - ANY_SIZE_GLES + 1
};

/* Starts the engine for the calls below, in place of any earlier one. It stops with the test.
 * EGL does not survive a fork, so this cannot be done once for all tests. */
Engine *use_engine(Variant variant);
const char *engine_label(void);
bool has_exact_sizes(void);
DeviceStatus device_status(void);

/* The two halves of a request, as JSON with single quotes. */
typedef struct {
    Text inputs, nodes;
} Draft;

Draft draft_create(void);
void draft_input(Draft *draft, const char *name, Tensor tensor);
/* `inputs` and `attrs` come without their brackets, and `attrs` may be NULL. */
void draft_node(Draft *draft, const char *name, const char *op, const char *inputs,
                const char *attrs);
/* `fields` are the request's other members, such as its outputs. */
const char *draft_json(Draft *draft, const char *fields);

/* A job that is yet to be submitted, on a model if that is not NULL. A refusal fails the scope.
 * It lasts as long as the test, so no other engine may follow. */
Job *prepare_job(Model *model, const char *json);
/* Waits for them all. They are queued before the worker takes the first. */
void run_together(Job *const *jobs, int count);

/* Returns NULL, with test_scope->error set, if the request is refused. The reply outlives the
 * engine, and has no profile. */
const Reply *try_request(const char *json);
/* The results in order: outputs, then gradients. A refusal ends the test. */
const Result *run_request(const char *json);
