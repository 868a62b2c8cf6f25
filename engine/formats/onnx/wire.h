/* The messages of an ONNX file, and the tensors in them. */
#pragma once

#include "engine/base/table.h"
#include "engine/base/tensor.h"
#include "schema.pb-c.h"

/* Both live in the scope, and no longer need the bytes. */
Wire__Model *wire_model(Scope *scope, const void *bytes, size_t length);
const Wire__Graph *wire_graph(Scope *scope, ProtobufCBinaryData bytes);

/* Fails for a type that has no dtype. */
DType wire_dtype(Scope *scope, int64_t type);

/* The files that hold tensors outside the model's own. Each is read once. */
typedef struct {
    const char *folder; /* NULL if the model came without one */
    Table files;
} ExternalData;

/* The file that holds the tensor, or NULL. */
const char *wire_location(const Wire__Tensor *tensor);
bool wire_has_nibbles(const Wire__Tensor *tensor);
/* It may share the memory of the message. Integers of 4 bits become those of 8. `external` may be
 * NULL. */
Tensor wire_tensor(Scope *scope, const Wire__Tensor *tensor, ExternalData *external);
