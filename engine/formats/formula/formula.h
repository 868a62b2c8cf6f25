/* Formulas: an entry of `nodes` that is a string, such as "h = tanh(x @ w + b)".
 *
 * Each name before the = becomes one node, whose inputs are the names that the expression reads.
 * The ops inside have no names, so they collide with none, and a profile lists them under the
 * formula's. They are called when the node is lowered, since x @ v and x.shape[0] need the shapes.
 */
#pragma once

#include "engine/query.h"

/* Adds a node for each name, in order. They point into the text. */
void formula_read(Scope *scope, const char *text, const Path *path, NodeSpecs *nodes);
