#include "server/commands.h"
#include "server/http.h"

#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static void print_device(int index, const DeviceStatus *device)
{
    printf("gl:%d  %s, %s%s\n", index, device->name, device->driver,
           device->software ? " (software)" : "");
}

static void announce(const Options *options, Engine *engine, const Server *server)
{
    DeviceStatus device;
    for (int i = 0; engine_device(engine, i, &device); i++)
        fprintf(stderr, "gradserve: %d worker%s on %s, %s%s\n", device.workers,
                device.workers == 1 ? "" : "s", device.name, device.driver,
                device.software ? " (software, on the CPU)" : "");
    if (*device.reason)
        fprintf(stderr, "gradserve: this device was chosen because %s\n", device.reason);
    if (http_made_up_key(server))
        fprintf(stderr, "gradserve: no --api-key is set, so the key is %s\n",
                http_made_up_key(server));
    bool ipv6 = strchr(options->host, ':');
    fprintf(stderr, "gradserve: listening on http://%s%s%s:%d\n", ipv6 ? "[" : "", options->host,
            ipv6 ? "]" : "", http_port(server));
}

int main(int argc, char **argv)
{
    Options options = options_read(argc, argv);
    if (options.list_devices) {
        engine_list_devices(print_device);
        return 0;
    }
    if (options.command)
        return options.command == COMMAND_RUN ? command_run(&options) : command_inspect(&options);
    /* By default each large buffer goes back to the kernel, and faulting its pages in again for the
     * next request costs more than parsing them. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 128 << 20);
    mallopt(M_TOP_PAD, 64 << 20); /* or a thread's emptied heap is unmapped all the same */

    sigset_t stop_signals; /* blocked before any thread starts, so that only sigwait() takes them */
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);
    signal(SIGPIPE, SIG_IGN);

    Error error;
    Engine *engine = engine_start(&options.engine, &error);
    Store *store = engine ? store_start(engine, options.models) : NULL;
    if (engine && !store)
        error_set(&error, ERR_UNAVAILABLE, "cannot start the thread that loads models");
    Server *server = store ? http_start(&options, engine, store, &error) : NULL;
    if (server) {
        announce(&options, engine, server);
        int received;
        sigwait(&stop_signals, &received);
        fputs("gradserve: stopping\n", stderr);
        http_stop(server);
    } else {
        fprintf(stderr, "gradserve: %s\n", error.message);
    }
    if (store)
        store_stop(store);
    if (engine)
        engine_stop(engine);
    return server ? 0 : 1;
}
