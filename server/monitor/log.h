/* The log, on standard error: a line for each event, as text or JSON. Any thread may call.
 *
 * Whatever is logged is escaped, so users' text can neither end a line nor drive a terminal. */
#pragma once

#include "server/monitor/log_sink.h"

typedef enum { LOG_TEXT, LOG_JSON } LogFormat;
typedef enum { LOG_INFO, LOG_WARNING, LOG_ERROR } LogLevel;

/* Call it before other threads start. */
void log_configure(LogFormat format, LogLevel least);
LogLevel log_least_level(void);

typedef struct {
    const char *name; /* if NULL, the field is left out */
    const char *text; /* if NULL, the field is the number */
    double number;
} LogField;

void log_line(LogLevel level, const char *format, ...) PRINTF_LIKE(2);
/* Adds the time even to a line of text. */
void log_event(LogLevel level, const char *message, const LogField *fields, int count);
/* The same for another log, whatever the least level is. */
void log_to(LogSink *sink, LogLevel level, const char *message, const LogField *fields, int count);
/* Logs that either log has dropped lines. */
LossReport log_loss;
