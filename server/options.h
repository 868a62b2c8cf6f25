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
    int64_t max_body;
    const char *api_key;
    const char *allow_host; /* names, separated by commas */
    bool no_auth;
    bool list_devices;
    EngineConfig engine;
} Options;

/* Exits after --help or --version, and with status 2 after a mistake. */
Options options_read(int argc, char **argv);
