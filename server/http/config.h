/* The settings of the HTTP server. Each is a flag, and `gradserve --help` describes it. */
#pragma once

#include "engine/base/queue.h"
#include "engine/base/scope.h"

#include <stdint.h>

typedef struct {
    const char *host;
    int port;
    double drain_delay; /* negative if it depends on the address */

    const char *api_key, *api_key_file, *predict_key, *predict_key_file;
    bool predict_explain, no_auth, read_only;
    const char *allow_host, *cors_origin; /* each a list with commas */
    const char *tls_cert, *tls_key;
    const char *access_log;

    /* Sizes are in bytes and times in seconds. */
    int64_t max_body, max_bodies;
    int max_connections, max_models;
    double transfer_timeout, idle_timeout;
    QueueLoad max_queue; /* of the host pool */
} HttpConfig;

/* The text of a file that a flag names, without a byte order mark. */
char *config_file(Scope *scope, const char *flag, const char *path);
