/* An inference by the Open Inference Protocol. With binary tensors a body, in either direction, is
 *
 *     {JSON} raw raw ...     the tensors in the order that the JSON lists them
 *
 * and a header gives the length of the JSON. */
#pragma once

#include "server/api/exchange.h"

#define JSON_LENGTH_HEADER "Inference-Header-Content-Length"

typedef struct {
    const char *name; /* as the client spelled it */
    bool binary;
    int classes; /* if not 0, this many of the best classes stand for the tensor */
} WantedOutput;

typedef struct {
    const ModelStatus *status;
    const char *id;
    LIST(WantedOutput) outputs; /* in the order of the engine's results */
    double began, submitted, computed;
} Inference;

/* Fills in the id, the outputs and the rows. */
Request *oip_request_read(Exchange *exchange, Inference *inference);
void oip_reply_write(Exchange *exchange, const Inference *inference);
