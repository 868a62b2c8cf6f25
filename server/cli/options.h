/* The command line. Each flag is also an environment variable, and the flag wins. */
#pragma once

#include "engine/engine.h"

typedef enum { COMMAND_SERVE, COMMAND_RUN, COMMAND_INSPECT } Command;

typedef struct {
    Command command;
    const char *subject; /* the FILE of run, or the MODEL of inspect */
    const char *model;   /* that run's request is for, or NULL */
    const char *host;
    int port;
    const char *models;
    bool list_devices;
    double drain_delay;        /* negative if it depends on the address */
    int log_format, log_level; /* as in log.h */

    const char *api_key, *api_key_file;
    bool no_auth, read_only;
    const char *allow_host, *cors_origin; /* each a list with commas */
    const char *tls_cert, *tls_key;

    /* Sizes are in bytes and times in seconds. */
    int64_t max_body, max_bodies, max_host_memory, max_model_memory;
    int max_depth, max_connections, max_models;
    double max_pixels;
    double transfer_timeout, idle_timeout;
    EngineConfig engine;
} Options;

/* Exits after --help or --version, and with status 2 after a mistake. */
Options options_read(int argc, char **argv);
/* The text of a file that a flag names, without a byte order mark. */
char *options_file(Scope *scope, const char *flag, const char *path);
