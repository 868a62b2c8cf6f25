#include "engine/base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(Error *error, ErrorCode code, const char *format, ...)
{
    *error = (Error){code};
    va_list args;
    va_start(args, format);
    vsnprintf(error->message, sizeof error->message, format, args);
    va_end(args);
}
