/* Lowers a formula, by running its steps on items. Each op in it is called as a node's would be. */
#pragma once

#include "engine/ops/call.h"

/* The arguments stand for the names that the formula reads, in order. There are no results if a
 * stage is pending. */
ValueList formula_lower(Graph *g, Host *host, const NodeSpec *node, const Argument *arguments);
