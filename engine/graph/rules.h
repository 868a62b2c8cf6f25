/* The derivative of each primitive. */
#pragma once

#include "engine/graph/graph.h"

/* What y's cotangent dy contributes to that of its input number `operand`. NULL stands for zero.
 * SELECT and CONCAT are left to the caller. */
Node *rule_apply(Graph *g, Node *y, int operand, Node *dy);
/* The rule of a SCAN, with `factors` in place of its first input. */
Node *scan_rule(Graph *g, Node *y, Node *factors, int operand, Node *dy);

typedef struct {
    Node *value; /* NULL stands for zero */
    Node *mask;  /* NULL when every element counts */
    bool zeroed; /* the value is already zero outside the mask */
} Cotangent;

/* Its mask, or else one that is true throughout. */
Node *cotangent_mask(Graph *g, Cotangent c);
/* The value, with zeros outside the mask. */
Node *cotangent_settled(Graph *g, Cotangent c);
