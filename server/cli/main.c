#include "engine/base/budget.h"
#include "engine/base/scanner.h"
#include "engine/base/system.h"
#include "server/cli/commands.h"
#include "server/codec/image.h"
#include "server/http/http.h"
#include "server/monitor/log.h"

#include <malloc.h>
#include <signal.h>
#include <stdio.h>

static void print_device(int index, const DeviceStatus *device)
{
    printf("gl:%d  %s, %s%s\n", index, device->name, device->driver,
           device->software ? " (software)" : "");
}

static void announce_devices(Engine *engine)
{
    DeviceStatus device;
    for (int i = 0; engine_device(engine, i, &device); i++)
        log_line(LOG_INFO, "%d worker%s on %s, %s%s", device.workers,
                 device.workers == 1 ? "" : "s", device.name, device.driver,
                 device.software ? " (software, on the CPU)" : "");
    if (*device.reason)
        log_line(LOG_INFO, "this device was chosen because %s", device.reason);
}

/* SIGINT comes from a person, who has no balancer to wait for. A second signal ends the wait. */
static void serve_until_told(Server *server, sigset_t *signals)
{
    int received;
    while (!sigwait(signals, &received) && received == SIGHUP)
        http_reload(server);
    sigdelset(signals, SIGHUP);
    double delay = http_begin_stopping(server);
    if (received == SIGTERM && delay > 0) {
        log_line(LOG_INFO, "stopping in %g s (--drain-delay)", delay);
        struct timespec wait = system_timespec(delay);
        sigtimedwait(signals, NULL, &wait);
    }
    log_line(LOG_INFO, "stopping");
    http_stop(server);
}

static int serve(const Options *options)
{
    /* Left to adapt, these grow until each thread's heap keeps tens of megabytes for good. */
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 2 << 20);

    sigset_t signals; /* blocked before any thread starts, so that only sigwait() takes them */
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* so that a limit on files is one more kind of full disk */

    Error error;
    Engine *engine = engine_start(&options->engine, &error);
    log_sink_start(log_sink_standard_error(), log_loss);
    if (engine)
        announce_devices(engine);
    StoreLimits limits = {options->http.max_models, (size_t)options->max_model_memory,
                          options->engine.max_queue.length};
    Store *store = engine ? store_start(engine, options->models, limits) : NULL;
    if (engine && !store)
        error_set(&error, ERR_UNAVAILABLE, "cannot start the thread that loads models");
    HttpConfig http = options->http;
    http.max_queue = options->engine.max_queue;
    Server *server = store ? http_start(&http, engine, store, &error) : NULL;
    if (server)
        serve_until_told(server, &signals);
    else
        log_line(LOG_ERROR, "%s", error.message);
    if (store)
        store_stop(store);
    if (engine)
        engine_stop(engine);
    log_sink_stop(log_sink_standard_error());
    return server ? 0 : 1;
}

int main(int argc, char **argv)
{
    Options options = options_read(argc, argv);
    log_configure(options.log_format, options.log_level);
    budget_set_limit((size_t)options.max_host_memory);
    scanner_limit_depth(options.max_depth);
    image_limit_pixels((int64_t)options.max_pixels);
    if (options.list_devices) {
        engine_list_devices(print_device);
        return 0;
    }
    if (options.command)
        return options.command == COMMAND_RUN ? command_run(&options) : command_inspect(&options);
    return serve(&options);
}
