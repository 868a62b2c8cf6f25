/* The rules of a careful plan, which carry a cotangent's mask through every primitive. */
#pragma once

#include "engine/graph/rules.h"

/* The cotangent of y's input number `operand`. y is no SELECT and no CONCAT. */
Cotangent careful_pull_back(Graph *g, Node *y, int operand, Cotangent dy);
