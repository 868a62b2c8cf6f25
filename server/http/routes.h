/* The table of routes. */
#pragma once

#include "server/api/exchange.h"

/* The last has no pattern. */
extern const Route ROUTES[];

/* Sets the protocol. Returns whether there is a route, and then sets it and the model's name and
 * version. */
bool route_find(Exchange *exchange, const char *method, const char *url);
/* Says why there is none. On a wrong method, sets *allowed. */
_Noreturn void route_refuse(Exchange *exchange, const char *method, const char *url,
                            const char **allowed);
