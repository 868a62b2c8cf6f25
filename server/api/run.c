/* POST /v1/run, and the same on a stored model. */
#include "server/api/reply_write.h"
#include "server/api/request_read.h"
#include "server/api/routes.h"

static void finish_run(Exchange *exchange)
{
    reply_write(&exchange->reply, &exchange->job->reply);
    text_add(&exchange->reply, "}\n");
}

void route_run(Exchange *exchange)
{
    exchange_run(exchange,
                 request_read(exchange, exchange->model ? exchange->model->model : NULL, false),
                 finish_run);
}
