/* What the predicting key may ask of a model: declared outputs from declared inputs, and perhaps
 * explanations of those. Every protocol's requests pass through here on their way to the engine. */
#pragma once

#include "server/api/exchange.h"

/* Fails the exchange if the request reaches further. */
void restriction_check(const Exchange *exchange, const Request *request);
/* The exchange's error, less whatever it says about the inside of a model. */
Error restriction_error(const Exchange *exchange);
