/* A load stops at a model's first problem. An inspection notes it and goes on, to find them all. */
#pragma once

#include "engine/formats/keras/layer_reader.h"

typedef struct {
    const char *place; /* the layer, node or input, or NULL */
    const char *cause;
} Problem;

typedef struct Inspection {
    LIST(Problem) problems;
    Table passed_over; /* names of the nodes that stand in for what could not be read or lowered */
} Inspection;

/* For loaders. Outside an inspection the first two fail the load, and the last is
 * reader_add_layer(). */

void model_refuse(Model *model, const char *format, ...) PRINTF_LIKE(2);
/* Returns whether work(argument) succeeded. */
bool model_attempt(Model *model, void (*work)(void *), void *argument);
Flows reader_attempt_layer(LayerReader *r, const Site *site, const char *kind, const cJSON *config,
                           Flows in);

/* The node with the same name and inputs, whose outputs have no values. */
ForeignNode inspection_stand_in(Model *model, ForeignNode node);
