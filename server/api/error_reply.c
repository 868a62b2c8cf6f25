#include "server/api/error_reply.h"

#include "server/api/restriction.h"
#include "server/monitor/error_codes.h"

static void write_own(Text *json, const Error *error)
{
    text_quote(json, error->message);
    text_printf(json, ",\"code\":\"%s\",\"path\":", error_name(error->code));
    text_quote(json, error->path);
    if (error->line)
        text_printf(json, ",\"line\":%d", error->line);
    if (error->column)
        text_printf(json, ",\"column\":%d", error->column);
}

/* The other protocols have no field for the path. */
static void write_sentence(Text *json, const char *opening, const Error *error)
{
    text_quote(json, scope_printf(json->scope, "%s%s%s%s", opening, error->message,
                                  *error->path ? ", at " : "", error->path));
}

static void write_oip(Exchange *exchange, const Error *error)
{
    bool unknown = error->code == ERR_NOT_FOUND && exchange->named.name;
    write_sentence(&exchange->reply, unknown ? "Request for unknown model: " : "", error);
    if (unknown && exchange->route->asks)
        exchange->status = 400;
}

static void write_um_bridge(Exchange *exchange, const Error *error)
{
    const char *type =
        error->code == ERR_NOT_FOUND || error_as_told(error->code) == ERR_INVALID_MODEL
            ? "ModelNotFound"
        : error->code == ERR_UNSUPPORTED ? "UnsupportedFeature"
                                         : NULL;
    if (type)
        exchange->status = 400;
    else
        type = exchange->status < 500 ? "InvalidInput" : "InvalidOutput";
    text_printf(&exchange->reply, "{\"type\":\"%s\",\"message\":", type);
    write_sentence(&exchange->reply, "", error);
    text_add(&exchange->reply, "}");
}

static Error as_told(const Exchange *exchange)
{
    const Job *job = exchange->job;
    bool from_engine = exchange->planning.began && !(job && job->complete && !job->error.code);
    return from_engine && exchange->role != ROLE_FULL
               ? restriction_error(exchange->planning.request->model, &exchange->scope->error)
               : exchange->scope->error;
}

void error_reply(Exchange *exchange)
{
    const Error told = as_told(exchange), *error = &told;
    Text *json = &exchange->reply;
    json->length = 0;
    exchange->headers.count = 0;
    exchange->content_type = NULL;
    exchange->status = error_status(error->code);
    text_add(json, "{\"error\":");
    switch (exchange->protocol) {
    case PROTOCOL_OWN:
        write_own(json, error);
        break;
    case PROTOCOL_TF_SERVING:
        write_sentence(json, "", error);
        break;
    case PROTOCOL_OIP:
        write_oip(exchange, error);
        break;
    case PROTOCOL_UM_BRIDGE:
        write_um_bridge(exchange, error);
        break;
    }
    text_add(json, "}\n");
}
