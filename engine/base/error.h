/* What went wrong, in the terms that a client is told. */
#pragma once

#include <stdbool.h>

typedef enum {
    ERR_NONE,
    ERR_INVALID_JSON,
    ERR_INVALID_REQUEST,
    ERR_INVALID_TENSOR,
    ERR_INVALID_ATTR,
    ERR_UNKNOWN_FIELD,
    ERR_UNKNOWN_OP,
    ERR_UNKNOWN_NAME,
    ERR_DUPLICATE,
    ERR_CYCLE,
    ERR_SHAPE_MISMATCH,
    ERR_DTYPE_MISMATCH,
    ERR_INVALID_VALUE,
    ERR_UNAUTHORIZED,
    ERR_FORBIDDEN,
    ERR_NOT_FOUND,
    ERR_METHOD_NOT_ALLOWED,
    ERR_CONFLICT,
    ERR_INVALID_MODEL,
    ERR_UNSUPPORTED_MODEL, /* it may be valid, but uses something that this server lacks */
    ERR_UNSUPPORTED,
    ERR_LIMIT_EXCEEDED,
    ERR_UNAVAILABLE,
    ERR_DEADLINE,
    ERR_STORAGE,
    ERR_DEVICE,
    ERR_ABANDONED, /* the client has gone, and so is not told */
    ERROR_CODE_COUNT
} ErrorCode;

/* Whether the same work could succeed at another time. */
static inline bool error_is_passing(ErrorCode code)
{
    return code == ERR_UNAVAILABLE || code == ERR_DEADLINE || code == ERR_ABANDONED;
}

typedef struct {
    ErrorCode code;
    char message[400]; /* one sentence, with the values at fault */
    char path[200];    /* a JSON Pointer into the request; empty when no part is to blame */
    int line, column;  /* from 1, in a text that could not be read; a formula has no line */
    char node[128];    /* the model's node, layer or input that is to blame, or empty */
    int cause;         /* where the message goes on after naming that node */
} Error;

#define PRINTF_LIKE(format_at)                                                                     \
    __attribute__((format(printf, (format_at), (format_at) + 1), nonnull(format_at)))

void error_set(Error *error, ErrorCode code, const char *format, ...) PRINTF_LIKE(3);
