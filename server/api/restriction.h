/* What the predicting key may ask of a model: declared outputs from declared inputs, and perhaps
 * explanations of those. Every protocol's requests pass through here on their way to the engine. */
#pragma once

#include "engine/engine.h"

/* Fails the scope if the request reaches further. */
void restriction_check(Scope *scope, const Request *request, bool may_explain);
/* An error from the engine, less whatever it says about the inside of the model. */
Error restriction_error(const Model *model, const Error *error);
