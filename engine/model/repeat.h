/* Lowers a loop of a model: ONNX's Loop and Scan, or TensorFlow's While.
 *
 * The body is first lowered once, over the carries of a LOOP. That fails if a shape in it depends
 * on the step, or if what it carries changes shape, is a sequence, or is an array that it reads. It
 * is then unrolled: lowered again for each step, whose number is now a constant. */
#pragma once

#include "engine/model/subgraph.h"

typedef struct {
    Value *states;     /* NULL if a stage is pending */
    Node *goes_on;     /* a bool scalar; NULL unless the loop has `enters` */
    const Value *rows; /* a real tensor for each trace */
} RepeatStep;

typedef struct Repeat Repeat;
struct Repeat {
    Lowering *l;
    const Subgraph *body;
    /* Lowers the body for the step with this int32 index. */
    RepeatStep (*take_step)(Graph *g, const Repeat *r, Node *index, const Value *states);
    const void *context;           /* of that function */
    int first_input, first_output; /* of the body that are states */
    const Value *starts, *captured;
    int states, traces;
    double most;  /* steps */
    Node *enters; /* whether to take a first step. If NULL, the body has no say either. */
    Node *wanted; /* if set and false, nobody reads the results, so any step may be the last */
};

/* The last states, then the traces. NULL if a stage is pending. */
Value *repeat_lower(Graph *g, Repeat r);
/* Joins tensors along a new first axis. It changes the list. */
Node *repeat_stacked(Graph *g, NodeList rows);
