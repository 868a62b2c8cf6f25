/* Triton's config.pbtxt. Each setting is honoured, is known to leave answers as they are, or fails
 * the load by name. */
#pragma once

#include "engine/base/scope.h"

#include <stdint.h>

#define TRITON_FILE "config.pbtxt"

/* An input or output. -1 is a free size. */
typedef struct {
    const char *name;
    bool reshaped;
    LIST(int64_t) outer, inner; /* its sizes for clients and for the model, without the batch */
} TritonTensor;

typedef LIST(TritonTensor) TritonTensors;

typedef struct Triton {
    const char *folder;
    const char *file, *labels; /* NULL unless they are named */
    bool batched;
    TritonTensors inputs, outputs;
} Triton;

/* Where the file would be: in the folder of a model, which may be above that of a version. */
const char *triton_folder(Scope *scope, const char *folder);
/* NULL if there is no such file. */
const Triton *triton_read(Scope *scope, const char *folder);
