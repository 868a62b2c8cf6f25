#include "server/monitor/log.h"

#include "engine/base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum {
    LINE_BYTES = 8192,
    CLOSING_BYTES = 1024, /* of a line, which no field's text may use */
};

typedef struct {
    char bytes[LINE_BYTES];
    size_t length;
} Line;

static struct {
    LogFormat format;
    LogLevel least;
} the_log;

void log_configure(LogFormat format, LogLevel least)
{
    the_log.format = format;
    the_log.least = least;
}

PRINTF_LIKE(2) static void add(Line *line, const char *format, ...)
{
    size_t room = LINE_BYTES - line->length;
    va_list args;
    va_start(args, format);
    size_t needed = (size_t)vsnprintf(line->bytes + line->length, room, format, args);
    va_end(args);
    line->length += MIN(needed, room - 1);
}

static unsigned code_point(const char *character, int length)
{
    unsigned code = (unsigned char)*character & (length == 1 ? 0x7fU : 0x7fU >> length);
    for (int i = 1; i < length; i++)
        code = code << 6 | (character[i] & 0x3fU);
    return code;
}

/* Controls, separators of lines and overrides of direction. */
static bool is_unsafe(unsigned code)
{
    return code < ' ' || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static void add_escaped(Line *line, const char *text, bool quoted)
{
    add(line, "%s", quoted ? "\"" : "");
    for (int length; *text && line->length < LINE_BYTES - CLOSING_BYTES; text += MAX(length, 1)) {
        length = utf8_length(text);
        unsigned code = length ? code_point(text, length) : 0xfffd;
        if (!length || is_unsafe(code)) {
            add(line, "\\u%04x", code);
            continue;
        }
        if (quoted && (code == '"' || code == '\\'))
            line->bytes[line->length++] = '\\';
        memcpy(line->bytes + line->length, text, (size_t)length);
        line->length += (size_t)length;
    }
    add(line, "%s", quoted ? "\"" : "");
}

static void add_field(Line *line, const LogField *field)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:/";
    bool json = the_log.format == LOG_JSON;
    const char *text = field->text;
    add(line, json ? ",\"%s\":" : " %s=", field->name);
    if (text)
        add_escaped(line, text, json || !*text || text[strspn(text, plain)]);
    else
        add(line, "%.10g", field->number);
}

static void add_time(Line *line)
{
    struct timespec now;
    struct tm utc;
    char text[64];
    clock_gettime(CLOCK_REALTIME, &now);
    size_t length = strftime(text, sizeof text, "%FT%T", gmtime_r(&now.tv_sec, &utc));
    snprintf(text + length, sizeof text - length, ".%03ldZ", now.tv_nsec / 1000000);
    add_field(line, &(LogField){"time", text});
}

LogLevel log_least_level(void)
{
    return the_log.least;
}

void log_to(LogSink *sink, LogLevel level, const char *message, const LogField *fields, int count)
{
    static const char *const levels[] = {"info", "warning", "error"};
    bool json = the_log.format == LOG_JSON;
    Line line;
    line.length = 0;
    add(&line, json ? "{\"level\":\"%s\",\"message\":" : "gradserve: %.0s", levels[level]);
    add_escaped(&line, message, json);
    if (json || count)
        add_time(&line);
    for (int i = 0; i < count; i++)
        if (fields[i].name)
            add_field(&line, &fields[i]);
    add(&line, "%s\n", json ? "}" : "");
    log_sink_add(sink, line.bytes, line.length);
}

void log_event(LogLevel level, const char *message, const LogField *fields, int count)
{
    if (level >= the_log.least)
        log_to(log_sink_standard_error(), level, message, fields, count);
}

void log_line(LogLevel level, const char *format, ...)
{
    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    log_event(level, message, NULL, 0);
}

void log_loss(const LogSink *sink, uint64_t lines)
{
    log_line(LOG_ERROR,
             "%llu lines were dropped, because the %slog is read too slowly or its disk was full",
             (unsigned long long)lines, sink == log_sink_standard_error() ? "" : "access ");
}
