/* What a call that has ended leaves in the metrics and the logs. */
#pragma once

#include "server/http/call_state.h"

void call_account(const Call *call, double now);
