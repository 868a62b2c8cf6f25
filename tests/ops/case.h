/* A case is a row of data that runs one op. tests/ops/cases has a file of rows for each family of
 * ops, and families.def names those files' tables. */
#pragma once

#include "engine/base/error.h"
#include "tests/support/runner.h"

enum { CASE_INPUTS = 6 };

/* All JSON has single quotes, and lists of arguments and attrs come without their brackets. */
typedef struct {
    const char *op;
    const char *inputs[CASE_INPUTS]; /* tensors in any form, which are named a, b, c... */
    const char *wanted;
    const char *attrs;
    /* Of the sum of the result, for kinks and ties. NULL leaves that input out. */
    const char *gradients[CASE_INPUTS];

    double (*formula)(double); /* in place of `wanted`: a function of each element of a */
    const char *arguments;     /* by default, the inputs in order */
    const char *nodes;         /* others, for the arguments to name */
    ErrorCode error;           /* in place of `wanted`: a refusal */
    int output;                /* which of the op's outputs is meant */
    const char *more[3];       /* the outputs after that one */
    double slack;              /* absolute error allowed, where terms that are not exact cancel */
    /* Checks first and second derivatives against finite differences, and Jvp against Grad. That
     * needs the float inputs to be at least 0.1 away from any kink. */
    bool smooth;
    /* Checks Jacobians and Hessians. They take many shaders, and depend only on the primitives, so
     * a few cases stand for all: at least one for each primitive. */
    bool batched;
} Case;

#define SMOOTH .smooth = true
#define BATCHED SMOOTH, .batched = true
/* For `nodes`. */
#define NODE(name, op, ...) "{'name': '" #name "', 'op': '" #op "', 'inputs': [" __VA_ARGS__ "]}"

/* Each table ends with an empty row. */
#define FAMILY(name) extern const Case name##_CASES[];
#include "tests/ops/families.def"
#undef FAMILY

enum {
#define FAMILY(name) FAMILY_##name,
#include "tests/ops/families.def"
#undef FAMILY
    FAMILY_COUNT
};

typedef struct {
    const char *name;
    const Case *rows;
} Family;

extern const Family FAMILIES[FAMILY_COUNT];

int case_input_count(const Case *c);
/* Its inputs and nodes, the last of which is y. */
Draft case_draft(const Case *c);
/* The request's other fields: the outputs and gradients that the case states. */
const char *case_fields(const Case *c);
/* The first of those. */
Tensor case_wanted(const Case *c);
const char *case_label(int family, const Case *c);
