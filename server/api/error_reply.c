/* An error's status and body, in the form that each protocol's clients expect. */
#include "server/api/exchange.h"

static const struct {
    int status;
    const char *name;
} ERRORS[] = {
    [ERR_INVALID_JSON] = {400, "invalid_json"},
    [ERR_INVALID_REQUEST] = {400, "invalid_request"},
    [ERR_INVALID_TENSOR] = {400, "invalid_tensor"},
    [ERR_INVALID_ATTR] = {400, "invalid_attr"},
    [ERR_UNKNOWN_FIELD] = {400, "unknown_field"},
    [ERR_UNKNOWN_OP] = {400, "unknown_op"},
    [ERR_UNKNOWN_NAME] = {400, "unknown_name"},
    [ERR_DUPLICATE] = {400, "duplicate"},
    [ERR_CYCLE] = {400, "cycle"},
    [ERR_SHAPE_MISMATCH] = {400, "shape_mismatch"},
    [ERR_DTYPE_MISMATCH] = {400, "dtype_mismatch"},
    [ERR_INVALID_VALUE] = {400, "invalid_value"},
    [ERR_UNAUTHORIZED] = {401, "unauthorized"},
    [ERR_FORBIDDEN] = {403, "forbidden"},
    [ERR_NOT_FOUND] = {404, "not_found"},
    [ERR_METHOD_NOT_ALLOWED] = {405, "method_not_allowed"},
    [ERR_CONFLICT] = {409, "conflict"},
    [ERR_INVALID_MODEL] = {400, "invalid_model"},
    [ERR_STORAGE] = {500, "storage_failure"},
    [ERR_LIMIT_EXCEEDED] = {413, "limit_exceeded"},
    [ERR_DEVICE] = {500, "device_failure"},
    [ERR_UNSUPPORTED] = {501, "unsupported"},
    [ERR_UNAVAILABLE] = {503, "unavailable"},
    [ERR_DEADLINE] = {504, "deadline"},
    [ERR_ABANDONED] = {499, "client_gone"}, /* as nginx logs it */
    [ERR_HURRIED] = {503, "unavailable"},
};

const char *error_name(ErrorCode code)
{
    return ERRORS[code].name;
}

static void write_own(Text *json, const Error *error)
{
    text_quote(json, error->message);
    text_printf(json, ",\"code\":\"%s\",\"path\":", ERRORS[error->code].name);
    text_quote(json, error->path);
}

/* The other protocols have no field for the path. */
static void write_sentence(Text *json, const char *opening, const Error *error)
{
    text_quote(json, scope_printf(json->scope, "%s%s%s%s", opening, error->message,
                                  *error->path ? ", at " : "", error->path));
}

static void write_oip(Exchange *exchange, const Error *error)
{
    bool unknown = error->code == ERR_NOT_FOUND && exchange->model_name;
    write_sentence(&exchange->reply, unknown ? "Request for unknown model: " : "", error);
    if (unknown && exchange->route->start == oip_model_ready)
        exchange->status = 400; /* a probe's "no" */
}

static void write_um_bridge(Exchange *exchange, const Error *error)
{
    const char *type = error->code == ERR_NOT_FOUND || error->code == ERR_INVALID_MODEL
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

void error_reply(Exchange *exchange)
{
    const Error *error = &exchange->scope->error;
    Text *json = &exchange->reply;
    json->length = 0;
    exchange->headers.count = 0;
    exchange->content_type = NULL;
    exchange->status = ERRORS[error->code].status;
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
