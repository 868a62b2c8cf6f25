/* Where the lines of a log go. While it runs, a thread of its own does the writing, so a slow
 * reader loses lines but holds nobody up. Any thread may add lines. */
#pragma once

#include "engine/base/scope.h"

#include <stdint.h>

typedef struct LogSink LogSink;
/* Its thread calls this once it can write again. */
typedef void LossReport(const LogSink *sink, uint64_t lines);

LogSink *log_sink_standard_error(void);
/* Appends to a file, or for "-" to standard output. It runs for as long as the scope lasts. */
LogSink *log_sink_open(Scope *scope, const char *path, LossReport *report);
/* Goes on in whatever file has the name now, as after logrotate has moved the old one. */
void log_sink_reopen(LogSink *sink, Scope *scope);

void log_sink_start(LogSink *sink, LossReport *report);
/* Waits a moment for the backlog to be written. Returns false if its thread is stuck in that. */
bool log_sink_stop(LogSink *sink);

void log_sink_add(LogSink *sink, const char *line, size_t length);
uint64_t log_sink_dropped(LogSink *sink);
