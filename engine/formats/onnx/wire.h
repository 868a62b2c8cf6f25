/* The messages of an ONNX file, and the tensors in them. */
#pragma once

#include "engine/base/source.h"
#include "engine/base/table.h"
#include "engine/base/tensor.h"
#include "schema.pb-c.h"

/* Where a model's tensors come from, and where they go. Set the first three. */
typedef struct {
    Source *file;
    const char *folder; /* of any external data; NULL if the model came without one */
    WeightMemory *memory;
    Table skipped;             /* where the data of large initialisers lies in the file */
    Scope *external_scope;     /* of the file of external data that was last read */
    const char *external_name; /* NULL if that is closed */
    Source *external;
} WireFiles;

/* It lives in the scope. Its initialisers may lack their data, which wire_tensor() then reads. */
Wire__Model *wire_model(Scope *scope, WireFiles *files);
/* Closes any external data. */
void wire_close(WireFiles *files);
/* It lives in the scope, and no longer needs the bytes. */
const Wire__Graph *wire_graph(Scope *scope, ProtobufCBinaryData bytes);

/* Fails for a type that has no dtype. */
DType wire_dtype(Scope *scope, int64_t type);

/* The file that holds the tensor, or NULL. */
const char *wire_location(const Wire__Tensor *tensor);
bool wire_has_nibbles(const Wire__Tensor *tensor);
/* Integers of 4 bits become those of 8. `files` may be NULL for an attribute, whose tensor may then
 * share the memory of the message. */
Tensor wire_tensor(Scope *scope, const Wire__Tensor *tensor, WireFiles *files);
