/* One graph in float32 and in float64. No faster algorithm serves float64, so that is the
 * reference. */
#pragma once

#include "tests/support/runner.h"

typedef struct {
    Draft drafts[2];
    Tensor x;
} Twins;

/* Its input is called x. */
Twins twins_create(Tensor x);
void twins_weight(Twins *twins, const char *name, Tensor tensor);
/* The attrs of a Cast to each twin's own dtype. */
extern const char TO_FLOAT[];
/* As draft_node(). */
void twins_node(Twins *twins, const char *name, const char *op, const char *inputs,
                const char *attrs);

/* The float32 graph as a model, on the present engine. */
Model *twins_model(Twins *twins, Engine *engine, const char *outputs);
/* Runs both, the float32 one as a model if `stored`. Each output may be off by this fraction of its
 * largest finite element. No other engine may follow. */
const Profile *twins_compare(Twins *twins, Variant variant, bool stored, const char *outputs,
                             double fraction);
int kernels_of_kind(const Profile *profile, const char *kind);
