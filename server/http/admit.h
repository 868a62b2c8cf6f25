/* Decides from a request's headers whether its body is wanted. */
#pragma once

#include "server/http/call_state.h"

/* Finds the route from the headers and sets the first step, or the scope's error. */
void call_admit(Call *call, const char *method, const char *url);
