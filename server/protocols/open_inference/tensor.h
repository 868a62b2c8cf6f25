/* The Open Inference Protocol's tensors. The engine converts each to what its model declares. */
#pragma once

#include "server/codec/pictures.h"

DType oip_dtype_named(Scope *scope, const char *datatype);

/* `declared` is the dtype that the tensor will become. */
Tensor oip_tensor_from_json(DType dtype, DType declared, Shape shape, const Payload *data);
/* The bytes need not be aligned, and must outlive the tensor. */
Tensor oip_tensor_from_bytes(Scope *scope, DType dtype, Shape shape, const char *bytes,
                             size_t length);

/* The elements of a BYTES tensor, each a picture for the batch. */
void oip_pictures_from_json(const Input *batch, Shape shape, const Payload *data);
void oip_pictures_from_bytes(Scope *scope, const Input *batch, Shape shape, const char *bytes,
                             size_t length);
