/* What ops need from the engine besides arithmetic: randomness, errors that depend on the data,
 * and sizes that do. */
#pragma once

#include "engine/graph/loop.h"
#include "engine/ops/op.h"

/* An error that is known only once the values are. It applies if the reply depends on `guard`. */
typedef struct {
    Node *guard;
    Node *greatest;      /* an int32 scalar: the greatest value, read as unsigned, plus INT32_MIN */
    int limit;           /* that no value may reach */
    const char *subject; /* of the message, or with `exact` the whole of it */
    bool exact;
    const Path *path;
} Check;

enum { MAX_STAGE_NUMBERS = 8 };

typedef LIST(Tensor) TensorList;

/* A host function at work. It gets the values of some nodes, and gives int32 tensors. */
typedef struct {
    Scope *scope;
    const Tensor *in;
    int inputs;
    const double *numbers;
    TensorList *out;
} StageCall;

/* An op whose size depends on the data ends a stage: the engine runs the graph so far and calls
 * `function`, then lowers the request again with its results as further inputs. */
typedef struct {
    void (*function)(StageCall *s);
    int outputs;
    double numbers[MAX_STAGE_NUMBERS];
    bool keyed; /* the results' values, not just their sizes, select the next plan */
    NodeList inputs;
    const Path *path;
} Stage;

typedef struct Host {
    Node *entropy; /* an int32 scalar that differs on each request */
    Node *step;    /* of the loop, or 0 */
    int unseeded;  /* random ops so far that gave no seed */
    LIST(Check) checks;
    NodeList answers; /* the results of the stages already run */
    int answers_used;
    NodeList decisive; /* the inputs of those stages */
    const Stage *pending;
} Host;

/* Returns the indices. The request fails, at this input, unless all are in [0, limit). */
Node *checked_indices(Graph *g, Call *c, int input, Node *indices, int limit);
/* Returns x. The request fails with this message if any element of `wrong` is true. */
Node *checked_that_not(Graph *g, Host *host, Node *x, Node *wrong, const char *message);

/* A carried number that was written without a dtype, in one that must hold it exactly. */
Node *checked_cast(Graph *g, Host *host, Node *x, DType dtype);

/* Fails unless a loop may have so many steps. */
int checked_steps(Graph *g, double steps);
/* The `step` inside a loop, which differs in every step of it and of those around it. */
Node *host_step_in(const Host *host, const Loop *loop);
/* loop_end(), which also makes the checks in the body hold for all steps. */
Node *host_end_loop(Host *host, Loop *loop, NodeList lasts, NodeList traces);
/* Whether a stage is pending that cannot run, since its inputs differ between a loop's steps. */
bool host_is_stuck(const Host *host);

/* The stage's results, or NULL if it has yet to run. The op then returns NULL too. */
Node *const *staged(Call *c, Stage stage, Node *const *inputs, int count);
/* The elements of a node that decides a shape, an axis or a branch. If they depend on the request,
 * a stage fetches them and they become part of the plan's key; until then this returns NULL. */
const Word *known_value(Graph *g, Host *host, Node *x);

/* Adds a zeroed result. */
Word *stage_output(StageCall *s, Shape shape);
/* A list of this many elements, within the limit on a stage's results. */
Word *stage_list(StageCall *s, int64_t length);
