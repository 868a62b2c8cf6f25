/* The derivative of each primitive. */
#pragma once

#include "engine/graph/graph.h"

/* What y's cotangent dy contributes to that of its input number `operand`. NULL stands for zero.
 * SELECT and CONCAT are left to the caller. */
Node *rule_apply(Graph *g, Node *y, int operand, Node *dy);
