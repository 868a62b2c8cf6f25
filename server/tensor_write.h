/* Writes a tensor as JSON straight into a reply. */
#pragma once

#include "engine/base/tensor.h"
#include "engine/base/text.h"

/* The most that tensor_write() can add, so that a reply can be allocated once. */
size_t tensor_write_bound(const Tensor *tensor, bool base64);
/* {"dtype", "shape"}, with "data" or "b64" if the tensor has data. */
void tensor_write(Text *json, const Tensor *tensor, bool base64);
