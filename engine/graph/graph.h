/* The graph of primitives that every op is lowered to.
 *
 * Nodes are immutable and live in the graph's scope. The constructors here fold what they can and
 * share equal nodes, so equal pointers mean equal values. They take operands whose shapes and
 * dtypes already fit; build.h has the convenient forms.
 *
 * Arithmetic on a narrow dtype is built in the dtype that holds it, between two conversions. So the
 * compiler meets narrow nodes only where values are moved. */
#pragma once

#include "engine/base/table.h"
#include "engine/graph/function.h"
#include "engine/graph/index_map.h"
#include "engine/graph/routine.h"

typedef enum {
    NODE_INPUT,    /* the request's tensor number `input_index` */
    NODE_CONSTANT, /* `data`; in a weight, `weight_number` numbers it within its model from 1 */
    NODE_SPLAT,    /* `value` in every element; every empty tensor is one */
    NODE_IOTA,     /* each element's row-major position */
    NODE_MAP,      /* `function` of one or two operands of the same shape */
    NODE_SELECT,   /* in[1] where in[0], else in[2] */
    NODE_RESHAPE,
    NODE_VIEW,     /* y[i] = x[map(i)], or `value` where that is out of range */
    NODE_UNVIEW,   /* y[map(i)] += x[i] */
    NODE_REDUCE,   /* [outer, n, inner] to [outer, inner], by `function` */
    NODE_CONTRACT, /* y[map[2](i)] += a[map[0](i)] * b[map[1](i)] */
    NODE_CONCAT,   /* pieces [outer, n, inner], joined along the middle axis */
    NODE_GATHER,   /* x [batch, n, inner] at indices [batch, m]; 0 where one is out of range */
    NODE_SCATTER,  /* its transpose: rows add up at their indices */
    NODE_SCAN,     /* along the middle axis, y[i] = a[i] y[i - 1] + b[i], from y[0] = b[0] */
    NODE_ARGSORT, /* where the least int32 or int64 keys of each row stand; ties keep their order */
    NODE_LINALG,  /* a `routine` with the options in `value`, which linalg.h makes */
    NODE_MARK,    /* x under a `mark_id` of its own, to differentiate with respect to */
    NODE_DETACH,  /* x, with no gradient */
    NODE_STAND_IN, /* in[0], with the gradient going to in[1] */

    /* These have a `loop_id`, and loop.h makes them. */
    NODE_CARRY, /* a value that one step hands to the next, under a `mark_id` of its own */
    NODE_LOOP,  /* has no value, and takes at most `value` steps. Its inputs are a Loop's lists. */
    NODE_LAST,  /* in[1] as it is in the last step of the LOOP in[0] */
    NODE_TRACE, /* in[1] in every step of that loop */

    /* Only the compiler makes these. */
    /* A CONTRACT whose first `kept_axes` loop axes are the result's. If `value` is not 0, one of
     * floats is paired, with panels of that width, and one of integers has four bytes to a word. */
    NODE_PRODUCT,
    NODE_STENCIL,   /* the same, with few terms and an innermost axis that both operands share */
    NODE_TRANSFORM, /* y[map[1](tile, p, q, c)] = T[p, i] T[q, j] x[map[0](tile, i, j, c)] */
    NODE_RESIDENT,  /* the program's resident tensor number `resident_index` */
    NODE_SCAN_END,  /* the last y of a SCAN, as [outer, inner] */
    NODE_MERGE,     /* [rows, n, 2] keys and places, in sorted runs of `run_length`; each two runs
                       become one of at most `value` */
} NodeKind;

typedef struct {
    int count;
    int ids[]; /* rising */
} LoopSet;

typedef struct Node Node;
struct Node {
    /* Everything before `id` is the node's identity, compared as bytes. */
    Node *const *in;
    const IndexMap *map[3];
    const Word *data;
    Scalar value;
    NodeKind kind;
    DType dtype;
    Function function;
    union { /* by kind, as above */
        int input_index, weight_number, mark_id, kept_axes, resident_index, run_length, carry_count;
        Routine routine;
    };
    int loop_id;
    int inputs;
    int size; /* elements */
    Shape shape;

    int id;              /* its place in Graph.nodes, which is after those of its inputs */
    const char *origin;  /* the name of the request's or the model's node that first made it */
    const LoopSet *open; /* the loops with whose steps it varies, or NULL */
};

typedef LIST(Node *) NodeList;

typedef struct {
    Scope *scope;
    int max_nodes;
    int max_steps;      /* of one loop; 0 for no limit */
    int loops;          /* so far */
    int spare_nodes;    /* for the compiler, which rebuilds the graph in several passes */
    const char *origin; /* for the nodes being made */
    /* Derivatives cost more, but never multiply a value that plays no part by zero, which would
     * turn an infinity or a NaN there into a NaN in the result. */
    bool careful;
    NodeList nodes, derivatives;
    NodeList images; /* what convolutions and pools have made, with the channels last */
    Table shared, interned, evaluated;
    int64_t primitives; /* the nodes, with a CONCAT counted once for each piece */
    int64_t steps, evaluated_passes;
    LIST(int) visits; /* by node id: the latest walk that came by */
    int walks;
} Graph;

Graph *graph_create(Scope *scope, int max_nodes);
/* Counts work that adds no node against the limit on the graph. */
void graph_spend(Graph *g, int64_t steps);
/* The nodes that the roots depend on, themselves included, inputs first. */
NodeList graph_reachable(Graph *g, Node *const *roots, int count);
/* The same, but it leaves out what is older than all of `sources`, and so depends on none. */
NodeList graph_reachable_since(Graph *g, Node *const *roots, int count, NodeList sources);
/* The same for the nodes that pass a test, on paths of such nodes. */
NodeList graph_walk(Graph *g, NodeList roots, bool (*passes)(const Node *, void *), void *argument);
/* By node id, how often each is a root or an input of a node under the roots. */
int *graph_count_users(Graph *g, Node *const *roots, int count);
/* A node like `node` over other inputs of the same shapes. */
Node *graph_rebuild(Graph *g, const Node *node, Node *const *in);
/* Replaces the roots. `rewrite` makes the counterpart of each node under them from those of its
 * inputs, whose list it may change. */
void graph_rewrite(Graph *g, Node **roots, int count,
                   Node *(*rewrite)(void *argument, const Node *node, Node **in), void *argument);

/* Of its elements in memory. */
size_t node_bytes(const Node *node);
/* Roughly, the elements or products that computing it goes through. */
double node_work(const Node *node);
bool node_is_map(const Node *node, Function function);
bool node_varies_with(const Node *node, int loop_id);
/* Whether it lies in a loop inside the body of this LOOP. */
bool node_is_nested_in(const Node *node, const Node *loop);
bool node_is_loop_result(const Node *node);

/* Tables by node id. */
void *node_get(const Table *table, const Node *node);
void node_put(Table *table, const Node *node, const void *value);

Node *input(Graph *g, int input_index, DType dtype, Shape shape);
Node *constant(Graph *g, const Tensor *tensor);
/* A constant whose data outlives the plan, and is neither copied nor compared. */
Node *weight(Graph *g, const Tensor *tensor, int weight_number);
Node *splat(Graph *g, DType dtype, Shape shape, Scalar value);
Node *positions(Graph *g, Shape shape);
/* b is NULL for a unary function. */
Node *map_node(Graph *g, Function function, Node *a, Node *b);
Node *select_node(Graph *g, Node *condition, Node *a, Node *b);
Node *reshape(Graph *g, Node *x, Shape shape);
Node *view_filled(Graph *g, Node *x, const IndexMap *map, Scalar fill);
Node *view(Graph *g, Node *x, const IndexMap *map);
Node *unview(Graph *g, Node *x, const IndexMap *map);
Node *reduce_middle(Graph *g, Function function, Node *x);
/* At most one of the three maps may do more than pick and reorder whole axes. */
Node *contract(Graph *g, Node *a, const IndexMap *map_a, Node *b, const IndexMap *map_b,
               const IndexMap *map_y);
Node *concat_middle(Graph *g, Node *const *pieces, int count);
Node *gather_rows(Graph *g, Node *x, Node *indices);
Node *scatter_rows(Graph *g, Node *rows, Node *indices, int length);
/* `a` may be bool: it then says whether y[i - 1] is added. */
Node *scan_middle(Graph *g, Node *a, Node *b);
Node *argsort(Graph *g, Node *keys, int count);
Node *mark(Graph *g, Node *x);
Node *detach(Graph *g, Node *x);
/* For a value that has a cheaper formula than the one to differentiate. */
Node *stand_in(Graph *g, Node *value, Node *formula);

/* Shares a node as it is, given its kind, dtype, shape and parameters. */
Node *graph_node(Graph *g, Node node, Node *const *in, int inputs);
const IndexMap *graph_map(Graph *g, IndexMap map);

/* Appends an axis, within the limits on a shape. */
void shape_push(Graph *g, Shape *shape, int64_t size);
