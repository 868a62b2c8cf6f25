/* JSON Schemas for the nodes of a request, made from the op table. */
#pragma once

#include "engine/base/json.h"

/* A format for the member that refers to a schema by its name. */
#define SCHEMA_REF "\"$ref\":\"#/components/schemas/%s\""

/* Writes the members "Node" and, for each op, "OPNode". An attr's type is the one among `types`
 * whose description is the op table's words for it. */
void op_schemas_write(Text *json, const cJSON *types);
