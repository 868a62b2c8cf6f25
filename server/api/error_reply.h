/* An error's status and body, in the form that each protocol's clients expect. */
#pragma once

#include "server/api/exchange.h"

/* Replaces the reply and its status with the scope's error. */
void error_reply(Exchange *exchange);
