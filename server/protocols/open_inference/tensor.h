/* The Open Inference Protocol's datatypes. Each is read into the nearest of ours: integers into
 * int32 and floats into float32. A value that does not fit fails the scope. */
#pragma once

#include "server/codec/payload.h"

typedef struct {
    const char *name;
    DType dtype;
    size_t width;
    double (*load)(const char *bytes); /* NULL if the bytes are ours already */
    double least, greatest;            /* both 0 unless it is narrower than ours */
} Datatype;

const Datatype *oip_datatype_named(Scope *scope, const char *name);
/* "INVALID" for complex64. */
const char *oip_datatype_name(DType dtype);

Tensor oip_tensor_from_json(const Datatype *type, Shape shape, const Payload *data);
/* The bytes need not be aligned, and must outlive the tensor. */
Tensor oip_tensor_from_bytes(Scope *scope, const Datatype *type, Shape shape, const char *bytes,
                             size_t length);
