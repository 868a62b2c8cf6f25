/* A plan being built, as the files in this folder share it. */
#pragma once

#include "engine/model/model.h"
#include "engine/plan/plan.h"

typedef struct Planner Planner;

/* A tensor that reaches the device with each request: an input, or a weight that a loop carries. */
typedef struct {
    Planner *planner;
    const Input *input;
    Feed feed;             /* in the dtype that its name has in the graph */
    bool carried;          /* by a loop */
    Node *as[DTYPE_COUNT]; /* if it is carried, as it enters a step */
} Source;

struct Planner {
    Scope *scope;
    Graph *g;
    Host host;
    Network *network;
    Plan *plan;
    const Request *request;
    const Query *query;
    const EngineConfig *config;
    const Target *target;
    Table sources; /* by name */
    Table carried; /* the loop's entries, by the real names of their inputs */
    LIST(Result) results;
    NodeList nodes; /* to compute: first those of the results */
    Table reported[SECTION_COUNT];

    Loop loop; /* of "iterate"; it has no steps without one */
    /* Grad-CAM's layer, if it was found by lowering the request, which must then be done again. */
    const char *found_layer;
};

/* Makes an INPUT node that gets its data from the feed. */
Node *planner_feed(Planner *p, Feed feed, Shape shape);
/* Has no value if a stage is pending. */
Value planner_value(Planner *p, TensorName name);
/* The node that holds a value in memory. Complex parts are interleaved. */
Node *planner_stored(Planner *p, Value value);
/* Does nothing without a value. */
void planner_add_result(Planner *p, Section section, const char *name, Value value);
/* Adds results under these names, with these values or else with their own. */
void planner_report(Planner *p, Section section, TensorNames names, const Value *values);
