/* A load stops at a model's first problem. An inspection notes it and goes on, to find them all. */
#pragma once

#include "engine/model/model.h"

typedef struct {
    const char *place; /* the layer, node or input, or NULL */
    const char *cause;
} Problem;

typedef struct Inspection {
    LIST(Problem) problems;
    Table passed_over; /* names of the nodes that stand in for what could not be read or lowered */
} Inspection;

/* For loaders. Outside an inspection, a problem fails the load. */

/* Notes that the model uses something that is not supported. */
void model_refuse(Model *model, const char *cause);
/* Returns whether work(argument) succeeded. */
bool model_attempt(Model *model, void (*work)(void *), void *argument);

/* The node with the same name and inputs, whose outputs have no values. */
ForeignNode inspection_stand_in(Model *model, ForeignNode node);
