/* One request on an HTTP connection, as the files call*.c share it. */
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
    bool compressed;
    const char *piece; /* of the body, being received */
    size_t piece_length;

    Deadline deadline;
    Step *step; /* to take now */
    HostTask chore;
    double began, received;
    bool unread; /* the client may still be sending */
    bool answered;
    Scope spare; /* for an error's reply, since the failure may be the scope's own */
} Call;

/* The library's callbacks. The first argument is the server. */
enum MHD_Result call_handle(void *server, struct MHD_Connection *library, const char *url,
                            const char *method, const char *version, const char *piece,
                            size_t *piece_length, void **state);
void call_completed(void *server, struct MHD_Connection *library, void **state,
                    enum MHD_RequestTerminationCode why);

/* Finds the route from the headers and sets the first step, or the scope's error. */
void call_admit(Call *call, const char *method, const char *url);
/* Counts, logs and sends the reply or the scope's error. */
enum MHD_Result call_respond(Call *call);
/* The same for a call that is ending unanswered, as far as its client can still be told. */
void call_respond_late(Call *call);
