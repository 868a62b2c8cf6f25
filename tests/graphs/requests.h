/* Whole requests as rows of data. */
#pragma once

#include "tests/support/runner.h"

/* JSON has single quotes, and `inputs` and `nodes` come without their brackets. */
typedef struct {
    const char *what; /* the row shows */
    const char *inputs, *nodes, *fields;
    const char *wanted[4]; /* outputs, gradients, then traces */
    int steps;
    ErrorCode error; /* in place of `wanted`: a refusal */
    const char *path;
} RequestRow;

/* One node, and the comma before it. Rows start their list with FIRST. */
#define FIRST(name, op, inputs, ...)                                                               \
    "{'name': '" #name "', 'op': '" #op "', 'inputs': [" inputs "], 'attrs': {" __VA_ARGS__ "}}"
#define THEN(name, op, inputs, ...) ", " FIRST(name, op, inputs, __VA_ARGS__)

/* Each row runs twice, so that a cached plan or a used buffer cannot change its answer. */
void expect_requests(const RequestRow *rows, int count);
