/* The body of /v1/run or of a PUT. One scan reads the input tensors into typed buffers, and leaves
 * the rest as a skeleton of compact JSON, which is parsed only if no plan is cached for it. */
#pragma once

#include "server/api/exchange.h"

/* With `declarations`, inputs may lack their data. Pictures are still to be decoded. */
Request *request_read(const Exchange *exchange, const Model *model, bool declarations);
