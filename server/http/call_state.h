/* One request on an HTTP connection, as the files that receive and answer it share it. */
#pragma once

#include "server/http/state.h"

#include <microhttpd.h>

enum { LONGEST_REQUEST_ID = 128 };

typedef struct {
    Exchange exchange;
    Scope scope;
    Server *server;
    struct MHD_Connection *library;
    Connection *connection;
    char method[24], url[256]; /* for the log, so perhaps cut short */
    char id[LONGEST_REQUEST_ID + 1];
    const char *allowed_method;
    const char *shared_with; /* the Origin, if it may read the reply */

    bool reads_body;
    RequestBody body;
    Spool *spool; /* takes the body in its place, if set */
    bool compressed;
    const char *piece; /* of the body, being received */
    size_t piece_length;

    double began, received;
    bool unread; /* the client may still be sending */
    bool answered;
    Scope spare; /* for an error's reply, since the failure may be the scope's own */
} Call;
