/* Mutations that keep an input's JSON well-formed, and so get past the parsers. An input is any
 * head, the JSON, and any tail of binary data. */
#pragma once

#include "engine/base/json.h"

#include <stdint.h>

/* As libFuzzer's two hooks. With `has_nodes`, the JSON is a request. */
size_t mutate(uint8_t *bytes, size_t length, size_t room, unsigned seed, bool has_nodes);
size_t cross(const uint8_t *first, size_t first_length, const uint8_t *second, size_t second_length,
             uint8_t *child, size_t room, unsigned seed);

/* Where the JSON at the start of the bytes ends. Without any, that is at their end. */
size_t json_prefix_length(const char *bytes, size_t length);

/* For mutate_request.c. */

/* From 0 to count - 1. */
int pick(int count);
#define PICK(array) ((array)[pick(COUNT_OF(array))])
/* Small as a rule, and else at the edge of some range. */
double pick_number(void);
/* Replaces or adds a member. */
void put_member(cJSON *object, const char *key, cJSON *value);

/* Changes the graph of a request: a node, an input's shape, the derivatives or the loop. */
void mutate_request(Scope *scope, cJSON *request);
