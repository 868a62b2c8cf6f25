/* Error codes as replies, the log and the metrics show them. */
#pragma once

#include "engine/base/error.h"

/* Some codes are only a finer kind of another, which clients get in their place. */
ErrorCode error_as_told(ErrorCode code);
const char *error_name(ErrorCode code);
int error_status(ErrorCode code);
