/* The reply of gradserve's own routes to a job. */
#pragma once

#include "engine/engine.h"

/* Leaves the object open, for a route to add members and the closing brace. */
void reply_write(Text *json, const Reply *reply);
