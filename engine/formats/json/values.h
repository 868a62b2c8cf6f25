/* JSON values as the engine's types. */
#pragma once

#include "engine/base/json.h"
#include "engine/query.h"

/* It never fails. With `numeric`, the strings "NaN", "Infinity" and "-Infinity" are numbers, and so
 * are the booleans in a list. */
AttrValue attr_value_from_json(Scope *scope, const cJSON *json, bool numeric);
/* A number, a boolean or a nested array of them. */
const Literal *literal_from_json(Scope *scope, const cJSON *json, const Path *path);
/* A model's list of sizes. With `open`, null and -1 stand for any size. */
Shape shape_from_json(Scope *scope, const cJSON *sizes, bool open);
/* Adds one such size. */
void shape_push_declared(Scope *scope, Shape *shape, double size, bool open);
