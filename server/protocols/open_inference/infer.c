#include "engine/base/system.h"
#include "server/api/compression.h"
#include "server/protocols/open_inference/inference.h"
#include "server/protocols/open_inference/routes.h"
#include "server/protocols/signature.h"

static void count_inference(Exchange *exchange)
{
    const Inference *inference = exchange->state;
    double now = system_seconds();
    Tally tally = {0};
    if (exchange->scope->error.code) {
        tally.spans[SPAN_FAIL] = (TimeSpent){1, now - inference->began};
    } else {
        bool batches = signature_batches(model_info(inference->status->model));
        tally.rows = batches ? exchange->planning.request->inputs[0].tensor.shape.dim[0] : 1;
        tally.spans[SPAN_SUCCESS] = (TimeSpent){1, now - inference->began};
        tally.spans[SPAN_INPUT] = (TimeSpent){1, inference->submitted - inference->began};
        tally.spans[SPAN_INFER] = (TimeSpent){1, inference->computed - inference->submitted};
        tally.spans[SPAN_OUTPUT] = (TimeSpent){1, now - inference->computed};
    }
    statistics_add(exchange->services->statistics, inference->status->name,
                   inference->status->version, &tally);
}

static void finish(Exchange *exchange)
{
    Inference *inference = exchange->state;
    inference->computed = system_seconds();
    oip_reply_write(exchange, inference);
    compression_deflate_reply(exchange);
}

void oip_infer(Exchange *exchange)
{
    const ModelStatus *status = exchange->model;
    Inference *inference = exchange->state = NEW(exchange->scope, Inference, 1);
    *inference = (Inference){status, .began = system_seconds()};
    exchange->answered = count_inference;
    const Request *request = oip_request_read(exchange, inference);
    inference->submitted = system_seconds();
    exchange_run(exchange, request, finish);
}
