/* Reads a request to :explain. */
#pragma once

#include "server/api/exchange.h"

extern const char *const METHOD_NAMES[METHOD_COUNT];

typedef struct {
    Request *request;
    bool has_instances; /* it is in KServe's form */
    bool wants_heat_maps;
} ExplainRequest;

/* The body is JSON or a picture, and the query string may hold further fields. */
ExplainRequest explain_request_read(const Exchange *exchange);
