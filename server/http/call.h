/* The HTTP library's callbacks for a request. */
#pragma once

#include "server/http/call_state.h"

/* The first argument is the server. */
enum MHD_Result call_handle(void *server, struct MHD_Connection *library, const char *url,
                            const char *method, const char *version, const char *piece,
                            size_t *piece_length, void **state);
void call_completed(void *server, struct MHD_Connection *library, void **state,
                    enum MHD_RequestTerminationCode why);
