/* The command line. Each flag is also an environment variable, and the flag wins. */
#pragma once

#include "engine/engine.h"
#include "server/http/config.h"

typedef enum { COMMAND_SERVE, COMMAND_RUN, COMMAND_INSPECT } Command;

typedef struct {
    Command command;
    const char *subject; /* the FILE of run, or the MODEL of inspect */
    const char *model;   /* that run's request is for, or NULL */
    const char *models;
    bool list_devices;
    int log_format, log_level;                 /* as in log.h */
    int64_t max_host_memory, max_model_memory; /* bytes */
    int max_depth;
    double max_pixels;
    HttpConfig http;
    EngineConfig engine;
} Options;

/* Exits after --help or --version, and with status 2 after a mistake. */
Options options_read(int argc, char **argv);
