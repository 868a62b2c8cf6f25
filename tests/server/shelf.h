/* A temporary folder of models, and the requests that concern it. */
#pragma once

#include "tests/server/client.h"

/* y = x w + b, for any number of rows. With x = [[1, 1]] it gives [[14, 26]]. */
#define LINEAR                                                                                     \
    "{'inputs': {'x': {'dtype': 'float32', 'shape': [-1, 2]}, 'w': [[1, 2], [3, 4]],"              \
    "'b': [10, 20]}, 'nodes': [{'name': 'p', 'op': 'MatMul', 'inputs': ['x', 'w']},"               \
    "{'name': 'y', 'op': 'Add', 'inputs': ['p', 'b']}]}"
#define ONES "{'inputs': {'x': [[1, 1]]}}"

/* A path in the folder, which is made on first use and removed when the test ends. */
const char *shelf_path(const char *relative);
/* Starts a server on the folder, or starts it again. */
void shelf_serve(const char *arguments);
/* Makes any folders on the way. The file appears whole. */
void shelf_write(const char *relative, const void *bytes, size_t length);
void shelf_write_text(const char *relative, const char *text);
void shelf_remove(const char *relative);
/* Writes a TensorFlow.js graph model, y = x * w, with the aliases "in" and "out". */
void shelf_write_scaler(const char *folder, float w);

Response model_put(const char *name, const char *body);
/* The PUT must succeed. */
void model_store(const char *name, const char *body);
Response model_post(const char *name, const char *body);
/* The run must succeed. */
Response model_run(const char *name, const char *body);
/* Polls until the reply to a GET contains `part`, or with `present` false until it does not. */
Response await_reply(const char *path, const char *part, bool present);
/* Compares a member with compact JSON in single quotes. */
void expect_json(Response response, const char *path, const char *json);
