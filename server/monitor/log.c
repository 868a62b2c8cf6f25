#include "server/monitor/log.h"

#include "engine/base/text.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    LINE_BYTES = 8192,
    CLOSING_BYTES = 1024, /* of a line, which no field's text may use */
    BACKLOG_BYTES = 256 << 10,
    SECONDS_TO_FLUSH = 2,
};

typedef struct {
    char bytes[LINE_BYTES];
    size_t length;
} Line;

static struct {
    LogFormat format;
    LogLevel least;
    pthread_t writer;
    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t wake;
    bool buffered;
    char backlog[BACKLOG_BYTES];
    size_t length;
    uint64_t dropped;
} the_log;

__attribute__((constructor)) static void prepare(void)
{
    pthread_mutex_init(&the_log.lock, NULL);
    pthread_cond_init(&the_log.wake, NULL);
}

void log_configure(LogFormat format, LogLevel least)
{
    the_log.format = format;
    the_log.least = least;
}

static void write_out(const char *bytes, size_t length)
{
    while (length) {
        ssize_t written = write(STDERR_FILENO, bytes, length);
        if (written < 0 && errno != EINTR && errno != EAGAIN)
            return;
        if (written < 0)
            poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, -1);
        bytes += MAX(written, 0);
        length -= (size_t)MAX(written, 0);
    }
}

static void *write_backlog(void *unused)
{
    static char taken[BACKLOG_BYTES];
    uint64_t told = 0;
    for (bool more = true; more;) {
        pthread_mutex_lock(&the_log.lock);
        while (the_log.buffered && !the_log.length)
            pthread_cond_wait(&the_log.wake, &the_log.lock);
        size_t length = the_log.length;
        memcpy(taken, the_log.backlog, length);
        the_log.length = 0;
        uint64_t untold = the_log.dropped - told;
        more = the_log.buffered;
        pthread_mutex_unlock(&the_log.lock);
        write_out(taken, length);
        told += untold;
        if (untold)
            log_line(LOG_ERROR, "%llu lines were dropped, because the log is read too slowly",
                     (unsigned long long)untold);
    }
    return unused;
}

void log_start(void)
{
    pthread_mutex_lock(&the_log.lock);
    the_log.buffered = !pthread_create(&the_log.writer, NULL, write_backlog, NULL);
    pthread_mutex_unlock(&the_log.lock);
}

void log_stop(void)
{
    pthread_mutex_lock(&the_log.lock);
    bool running = the_log.buffered;
    the_log.buffered = false;
    pthread_cond_signal(&the_log.wake);
    pthread_mutex_unlock(&the_log.lock);
    if (running && pthread_timedjoin_np(the_log.writer, NULL,
                                        &(struct timespec){time(NULL) + SECONDS_TO_FLUSH}))
        pthread_detach(the_log.writer);
}

uint64_t log_lines_dropped(void)
{
    pthread_mutex_lock(&the_log.lock);
    uint64_t dropped = the_log.dropped;
    pthread_mutex_unlock(&the_log.lock);
    return dropped;
}

static void emit(const Line *line)
{
    pthread_mutex_lock(&the_log.lock);
    bool buffered = the_log.buffered;
    if (buffered && the_log.length + line->length > BACKLOG_BYTES) {
        the_log.dropped++;
    } else if (buffered) {
        memcpy(the_log.backlog + the_log.length, line->bytes, line->length);
        the_log.length += line->length;
        pthread_cond_signal(&the_log.wake);
    }
    pthread_mutex_unlock(&the_log.lock);
    if (!buffered)
        write_out(line->bytes, line->length);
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

void log_event(LogLevel level, const char *message, const LogField *fields, int count)
{
    static const char *const levels[] = {"info", "warning", "error"};
    if (level < the_log.least)
        return;
    bool json = the_log.format == LOG_JSON;
    Line line;
    line.length = 0;
    add(&line, json ? "{\"level\":\"%s\",\"message\":" : "gradserve: %.0s", levels[level]);
    add_escaped(&line, message, json);
    if (json || count)
        add_time(&line);
    for (int i = 0; i < count; i++)
        add_field(&line, &fields[i]);
    add(&line, "%s\n", json ? "}" : "");
    emit(&line);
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
