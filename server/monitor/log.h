/* The log, on standard error: a line for each event, as text or JSON. Any thread may call.
 *
 * Whatever is logged is escaped, so users' text can neither end a line nor drive a terminal. */
#pragma once

#include "engine/base/error.h"

#include <stdint.h>

typedef enum { LOG_TEXT, LOG_JSON } LogFormat;
typedef enum { LOG_INFO, LOG_WARNING, LOG_ERROR } LogLevel;

/* Call it before other threads start. */
void log_configure(LogFormat format, LogLevel least);
/* Between these two a thread does the writing, so a slow reader loses lines but holds nobody up. */
void log_start(void);
void log_stop(void);
LogLevel log_least_level(void);
uint64_t log_lines_dropped(void);

typedef struct {
    const char *name;
    const char *text; /* if NULL, the field is the number */
    double number;
} LogField;

void log_line(LogLevel level, const char *format, ...) PRINTF_LIKE(2);
/* Adds the time even to a line of text. */
void log_event(LogLevel level, const char *message, const LogField *fields, int count);
