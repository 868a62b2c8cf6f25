/* The HTTP server. Its own threads do only what is quick, and never wait for a device. */
#pragma once

#include "server/http/config.h"
#include "server/store/store.h"

typedef struct Server Server;

/* Returns NULL, with an error, if it cannot listen. Otherwise it logs where it does. */
Server *http_start(const HttpConfig *config, Engine *engine, Store *store, Error *error);
int http_port(const Server *server);
/* Reads the files of keys and the certificate again, and reopens the access log. What cannot be
 * read stays as it is. */
void http_reload(Server *server);
/* Turns /readyz to 503 and ends each connection with its next reply, but goes on serving. Returns
 * the seconds that a balancer should be given to notice. */
double http_begin_stopping(Server *server);
/* Closes the port, answers what it has accepted, and frees the server. */
void http_stop(Server *server);
