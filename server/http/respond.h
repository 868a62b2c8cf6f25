/* The end of a call: its reply's headers, its place in the metrics, and a line if it failed. */
#pragma once

#include "server/http/call_state.h"

/* Counts, logs and sends the reply or the scope's error. */
enum MHD_Result call_respond(Call *call);
/* The same for a call that is ending unanswered, as far as its client can still be told. */
void call_respond_late(Call *call);
