/* Applies an op: checks and converts its arguments as its row says, then runs its function. */
#pragma once

#include "engine/ops/host.h"
#include "engine/ops/literal.h"

struct Argument {
    int input; /* which of the op's inputs it is for */
    const Path *path;
    const Literal *literal; /* or else: */
    Value value;
    /* A request's numbers whose dtype was left out can be read again in another. */
    Node *(*reread)(void *source, DType dtype);
    void *source;
    ValueList all; /* the outputs of its node, if it was named without a number */
};

/* The arguments stand for the node's inputs. The entries of a list are consecutive. */
ValueList op_call(Graph *g, Host *host, const NodeSpec *node, const Argument *arguments, int count);
