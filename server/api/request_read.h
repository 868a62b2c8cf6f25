/* One scan lifts a request's inputs into typed buffers and leaves a small skeleton, which is all
 * that the engine parses, and only if it has not seen it before. */
#pragma once

#include "server/api/exchange.h"

/* `model`, which may be NULL, supplies the defaults for images. With `declarations`, an input may
 * have a dtype and a shape but no data. */
Request *request_read(const Exchange *exchange, const Model *model, bool declarations);
