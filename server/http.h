/* The HTTP server. Its threads read, plan and write; they never wait for a device. */
#pragma once

#include "server/options.h"
#include "server/store.h"

typedef struct Server Server;

/* Returns NULL, with an error, if it cannot listen. */
Server *http_start(const Options *options, Engine *engine, Store *store, Error *error);
int http_port(const Server *server);
/* The key that it made up, or NULL. */
const char *http_made_up_key(const Server *server);
/* Refuses new work, answers what it has accepted, and frees the server. */
void http_stop(Server *server);
