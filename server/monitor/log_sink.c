#include "server/monitor/log_sink.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BACKLOG_BYTES = 256 << 10, SECONDS_TO_FLUSH = 2 };

struct LogSink {
    int fd;
    const char *path; /* if it is a file that was opened by name */
    LossReport *report;
    pthread_t writer;
    char taken[BACKLOG_BYTES]; /* the writer's own */
    pthread_mutex_t lock;      /* for the rest */
    pthread_cond_t wake;
    bool running;
    int next_fd; /* for the writer to change to between lines, or -1 */
    char backlog[BACKLOG_BYTES];
    size_t length;
    uint64_t dropped;
};

static LogSink standard_error;

static void init(LogSink *sink, int fd)
{
    sink->fd = fd;
    sink->next_fd = -1;
    pthread_mutex_init(&sink->lock, NULL);
    pthread_cond_init(&sink->wake, NULL);
}

__attribute__((constructor)) static void prepare(void)
{
    init(&standard_error, STDERR_FILENO);
}

LogSink *log_sink_standard_error(void)
{
    return &standard_error;
}

/* Returns the number of lines that could not be written. */
static uint64_t write_out(int fd, const char *bytes, size_t length)
{
    while (length) {
        ssize_t written = write(fd, bytes, length);
        if (written < 0 && errno != EINTR && errno != EAGAIN)
            break;
        if (written < 0)
            poll(&(struct pollfd){fd, POLLOUT}, 1, -1);
        bytes += MAX(written, 0);
        length -= (size_t)MAX(written, 0);
    }
    uint64_t lost = 0;
    for (size_t i = 0; i < length; i++)
        lost += bytes[i] == '\n';
    return lost;
}

/* Losses are told once writing works again, or a full disk would get a line for each line. */
static void *write_backlog(void *argument)
{
    LogSink *sink = argument;
    uint64_t told = 0;
    for (bool more = true; more;) {
        pthread_mutex_lock(&sink->lock);
        while (sink->running && !sink->length && sink->next_fd < 0)
            pthread_cond_wait(&sink->wake, &sink->lock);
        if (sink->next_fd >= 0) {
            close(sink->fd);
            sink->fd = sink->next_fd;
            sink->next_fd = -1;
        }
        size_t length = sink->length;
        memcpy(sink->taken, sink->backlog, length);
        sink->length = 0;
        uint64_t untold = sink->dropped - told;
        more = sink->running;
        pthread_mutex_unlock(&sink->lock);
        uint64_t lost = write_out(sink->fd, sink->taken, length);
        if (lost) {
            pthread_mutex_lock(&sink->lock);
            sink->dropped += lost;
            pthread_mutex_unlock(&sink->lock);
        } else if (untold) {
            told += untold;
            sink->report(sink, untold);
        }
    }
    return NULL;
}

void log_sink_start(LogSink *sink, LossReport *report)
{
    sink->report = report;
    pthread_mutex_lock(&sink->lock);
    sink->running = !pthread_create(&sink->writer, NULL, write_backlog, sink);
    pthread_mutex_unlock(&sink->lock);
}

bool log_sink_stop(LogSink *sink)
{
    pthread_mutex_lock(&sink->lock);
    bool running = sink->running;
    sink->running = false;
    pthread_cond_signal(&sink->wake);
    pthread_mutex_unlock(&sink->lock);
    if (!running || !pthread_timedjoin_np(sink->writer, NULL,
                                          &(struct timespec){time(NULL) + SECONDS_TO_FLUSH}))
        return true;
    pthread_detach(sink->writer);
    return false;
}

/* A pipe that nobody reads is refused, where it would otherwise hold up the start. */
static int open_file(Scope *scope, const char *path)
{
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0640);
    require_in(scope, fd >= 0, ERR_STORAGE, "cannot open the access log %.200s: %s", path,
               strerror(errno));
    return fd;
}

static void close_sink(void *argument)
{
    LogSink *sink = argument;
    if (!log_sink_stop(sink))
        return;
    if (sink->path)
        close(sink->fd);
    free(sink);
}

LogSink *log_sink_open(Scope *scope, const char *path, LossReport *report)
{
    LogSink *sink = calloc(1, sizeof *sink);
    require_in(scope, sink, ERR_UNAVAILABLE, "the server is out of memory");
    init(sink, STDOUT_FILENO);
    scope_defer(scope, close_sink, sink);
    if (strcmp(path, "-") != 0) {
        sink->fd = open_file(scope, path);
        sink->path = path;
    }
    log_sink_start(sink, report);
    return sink;
}

void log_sink_reopen(LogSink *sink, Scope *scope)
{
    if (!sink->path)
        return;
    int fd = open_file(scope, sink->path);
    pthread_mutex_lock(&sink->lock);
    if (sink->next_fd >= 0)
        close(sink->next_fd);
    sink->next_fd = fd;
    pthread_cond_signal(&sink->wake);
    pthread_mutex_unlock(&sink->lock);
}

void log_sink_add(LogSink *sink, const char *line, size_t length)
{
    pthread_mutex_lock(&sink->lock);
    bool running = sink->running;
    int fd = sink->fd;
    if (running && sink->length + length > BACKLOG_BYTES) {
        sink->dropped++;
    } else if (running) {
        memcpy(sink->backlog + sink->length, line, length);
        sink->length += length;
        pthread_cond_signal(&sink->wake);
    }
    pthread_mutex_unlock(&sink->lock);
    if (!running)
        write_out(fd, line, length);
}

uint64_t log_sink_dropped(LogSink *sink)
{
    pthread_mutex_lock(&sink->lock);
    uint64_t dropped = sink->dropped;
    pthread_mutex_unlock(&sink->lock);
    return dropped;
}
