/* A stored model as the other servers' protocols see it: a function from its declared inputs to its
 * declared outputs. A call of it becomes an ordinary request to the engine. */
#pragma once

#include "engine/base/table.h"
#include "server/codec/pictures.h"

/* The name that those protocols show. */
const char *signature_name(const TensorSpec *spec);

/* A model's inputs or its outputs, to look up by name. */
typedef struct {
    const TensorSpec *specs;
    int count;
    Table index; /* made on first use */
} SignatureNames;

/* The position of an input or output, by its alias or its own name, or -1. */
int signature_find(SignatureNames *names, const char *name);
/* The same, but it fails for an unknown name. `noun` is "input" or "output". */
int signature_require(Scope *scope, SignatureNames *names, const char *name, const char *noun);
/* Fails for complex64, which none of the protocols has. */
void signature_require_real(Scope *scope, const char *name, DType dtype);
/* Whether every input and output has a free first axis, and more axes after it. */
bool signature_batches(const ModelInfo *info);

typedef struct {
    Scope *scope;
    const Model *model;
    const ModelInfo *info;
    SignatureNames input_names, output_names;
    /* The model's own in order, then the added ones. Whatever their order on the wire, the plan is
     * the same. */
    LIST(Input) inputs;
    Query query;
    TensorNames outputs;
} Invocation;

Invocation invocation_create(Scope *scope, const Model *model);
/* Fails if that input of the model is set already. */
void invocation_set(Invocation *call, int index, Tensor tensor);
/* Starts that input as a batch of pictures, for pictures_add(). Fails if it is set already, or if
 * it is no batch of images. */
const Input *invocation_set_pictures(Invocation *call, int index);
void invocation_add(Invocation *call, const char *name, Tensor tensor);
/* The first call drops the model's own outputs. */
void invocation_want(Invocation *call, const char *name, const Path *path);
/* Fails unless each of the model's inputs is set. */
Request *invocation_request(Invocation *call);
