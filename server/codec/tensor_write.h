/* Writes a tensor as JSON straight into a reply. */
#pragma once

#include "engine/base/tensor.h"
#include "engine/base/text.h"

/* The most that tensor_write() can add, so that a reply can be allocated once. */
size_t tensor_write_bound(const Tensor *tensor, bool base64);
/* {"dtype", "shape"}, with "data" or "b64" if the tensor has data. */
void tensor_write(Text *json, const Tensor *tensor, bool base64);
/* Only its "data". */
void tensor_write_data(Text *json, const Tensor *tensor);

/* An empty tensor passes every limit on bytes, but its nested form may be of any length. This fails
 * for one that is too long. */
void tensor_check_nesting(Scope *scope, const Tensor *tensor);
/* Only the values, as other servers write them: NaN and Infinity are bare, and a whole float ends
 * in ".0". The dtype is not complex64. */
void tensor_write_nested(Text *json, const Tensor *tensor);
void tensor_write_flat(Text *json, const Tensor *tensor);
