/* Tensors as TensorFlow Serving writes them. The row form, "instances", holds one item for each row
 * of the batch, and the columnar form, "inputs", holds whole tensors. */
#pragma once

#include "engine/base/scanner.h"
#include "server/protocols/signature.h"

void tf_read_rows(Invocation *call, Scanner *s, const Path *path);
void tf_read_columns(Invocation *call, Scanner *s, const Path *path);

/* A lone result goes without its name. */
void tf_write_results(Text *json, const Result *results, int count, bool rows);
/* Opens a reply with the model's outputs, which are the first results, and leaves it open. */
void tf_write_outputs(Text *json, const ModelInfo *info, const Reply *reply, bool rows);
