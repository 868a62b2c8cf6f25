/* Checked access to cJSON trees. Failures are blamed on the given path. */
#pragma once

#include "engine/base/dtype.h"
#include "engine/base/text.h"

#include <cjson/cJSON.h>

/* The tree is freed with the scope. */
const cJSON *json_parse(Scope *scope, const char *text);

/* Adds a value as compact JSON. */
void json_print(Text *text, const cJSON *value);
/* A member of an object. NULL if it is absent or null, or if `object` is. */
const cJSON *json_get(const cJSON *object, const char *key);
/* A member that is a string, or `fallback`. */
const char *json_text(const cJSON *object, const char *key, const char *fallback);

/* "a string", "an array" and so on, for messages. */
const char *json_kind(const cJSON *value);
const char *json_string(Scope *scope, const cJSON *value, const Path *path, const char *what);
/* An integer of up to 64 bits keeps all its digits. It also reads the strings "NaN", "Infinity" and
 * "-Infinity". */
bool json_number(const cJSON *value, Number *number);

/* Sets members[i] to the object's member names[i], or to NULL if it is absent or null. Other and
 * repeated keys fail. */
void json_members(Scope *scope, const cJSON *object, const Path *path, const char *const *names,
                  int count, const char *owner, const char *noun, const cJSON **members);
