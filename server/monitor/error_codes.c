#include "server/monitor/error_codes.h"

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
};

ErrorCode error_as_told(ErrorCode code)
{
    return code == ERR_UNSUPPORTED_MODEL ? ERR_INVALID_MODEL : code;
}

const char *error_name(ErrorCode code)
{
    return ERRORS[error_as_told(code)].name;
}

int error_status(ErrorCode code)
{
    return ERRORS[error_as_told(code)].status;
}
