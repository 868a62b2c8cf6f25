/* A stored model as UM-Bridge sees it: flat vectors of fixed sizes, addressed by index. A free
 * first axis of an input counts as 1. */
#pragma once

#include "server/api/exchange.h"
#include "server/codec/members.h"
#include "server/codec/payload.h"
#include "server/protocols/signature.h"

typedef enum {
    UM_INPUT,
    UM_SENS,
    UM_VEC,
    UM_NAME,
    UM_OUT_WRT,
    UM_IN_WRT,
    UM_IN_WRT1,
    UM_IN_WRT2,
    UM_FIELD_COUNT
} UmField;

extern const char *const UM_FIELDS[UM_FIELD_COUNT];

typedef struct {
    Scope *scope;
    const char *name;
    const Model *model;
    const ModelInfo *info;
    Payload vectors[UM_NAME]; /* without a path if absent */
    const cJSON *values[UM_FIELD_COUNT];
    const Job *dry_run; /* if an output has a free size */
    Step *next;
} UmRequest;

/* Finds the fields of the body and the model that it names. The step finds the request in
 * exchange->state. */
void um_request_read(Exchange *exchange, Step *step);
/* Takes the step once um_output_shape() can be called. */
void um_find_output_shapes(Exchange *exchange, Step *step);
/* Fails unless the model can be evaluated, and with `derivatives` also differentiated. */
void um_require_support(const UmRequest *request, bool derivatives);
Shape um_input_shape(const UmRequest *request, int index);
Shape um_output_shape(const UmRequest *request, int index);
