/* The socket that the server listens on. */
#pragma once

#include "engine/base/error.h"

typedef struct {
    int fd, port;
    bool loopback;
    bool everywhere; /* on all of the machine's addresses */
} Listener;

bool listener_open(Listener *listener, const char *host, int port, Error *error);
