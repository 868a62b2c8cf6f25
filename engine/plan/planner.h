/* A plan being built, as the files plan*.c share it. */
#pragma once

#include "engine/model/model.h"
#include "engine/plan/plan.h"

typedef struct Planner Planner;

/* A tensor that reaches the device with each request: an input, or a weight that a loop carries. */
typedef struct {
    Planner *planner;
    const Input *input;
    Feed feed;
    DType dtype;         /* that its name has in the graph */
    const Path *carried; /* where a loop names it, if it does */
    Node *as[DTYPE_COUNT];
} Source;

typedef struct {
    Node *state, *next; /* an INPUT, and its value in the next step */
} Carry;

struct Planner {
    Scope *scope;
    Graph *g;
    Host host;
    Network *network;
    Plan *plan;
    const Request *request;
    const EngineConfig *config;
    Table sources; /* by name */
    Table carried; /* the places where a loop names inputs, by name */
    LIST(Result) results;
    NodeList nodes; /* to compute: first those of the results */
    Table reported[SECTION_COUNT];

    int steps; /* 0 without a loop */
    const Path *loop_path;
    const cJSON *carry, *trace, *until;
    LIST(Carry) carries;
    Node *done;
};

/* Defines the request's inputs, then whatever they leave of its model. */
void planner_add_inputs(Planner *p, const cJSON *inputs);
/* Refuses an input to a model that replaces nothing and that nothing uses. */
void planner_check_inputs(Planner *p, const cJSON *inputs, const cJSON *outputs);
/* An int32 scalar that starts with this value. */
Node *planner_state(Planner *p, int32_t value);
/* Has no value if a stage is pending, which in a loop is an error. */
Value planner_value(Planner *p, const char *name, const Path *path);
/* The node that holds a value in memory. Complex parts are interleaved. */
Node *planner_stored(Planner *p, Value value);
/* Reports a name or a list of them, with these values or else with their own. */
void planner_report(Planner *p, Section section, const cJSON *names, const Path *path,
                    const Value *values);

/* The steps of planning "iterate", in order. The first comes before the inputs are added, the
 * last after compiling. Without a loop the others do nothing. */
void loop_read(Planner *p, const cJSON *iterate, const Path *path);
void loop_resolve(Planner *p);
/* Makes a check's value the greatest over all steps. */
Node *loop_accumulate(Planner *p, Node *greatest);
void loop_add_nodes(Planner *p);
void loop_finish(Planner *p, const Target *target);
