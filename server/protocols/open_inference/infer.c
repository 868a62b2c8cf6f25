#include "server/protocols/open_inference/infer.h"

#include "engine/base/system.h"
#include "server/api/compression.h"

static void count_inference(Exchange *exchange)
{
    const Inference *inference = exchange->state;
    double now = system_seconds();
    Tally tally = {0};
    if (exchange->scope->error.code) {
        tally.spans[SPAN_FAIL] = (Span){1, now - inference->began};
    } else {
        tally.rows = inference->rows;
        tally.spans[SPAN_SUCCESS] = (Span){1, now - inference->began};
        tally.spans[SPAN_INPUT] = (Span){1, inference->submitted - inference->began};
        tally.spans[SPAN_INFER] = (Span){1, inference->computed - inference->submitted};
        tally.spans[SPAN_OUTPUT] = (Span){1, now - inference->computed};
    }
    statistics_add(exchange->statistics, inference->status, &tally);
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
    const ModelStatus *status = exchange_named_model(exchange);
    if (!status)
        return;
    Inference *inference = exchange->state = NEW(exchange->scope, Inference, 1);
    *inference = (Inference){status, .began = system_seconds()};
    exchange->answered = count_inference;
    const Request *request = oip_request_read(exchange, inference);
    inference->submitted = system_seconds();
    exchange_run(exchange, request, finish);
}
