/* The graph of primitives that every op is lowered to.
 *
 * Nodes are immutable and live in the graph's scope. The constructors here fold what they can and
 * share equal nodes, so equal pointers mean equal values. They take operands whose shapes and
 * dtypes already fit; build.h has the convenient forms. */
#pragma once

#include "engine/base/table.h"
#include "engine/graph/function.h"
#include "engine/graph/index_map.h"

typedef enum {
    NODE_INPUT,    /* the request's tensor number `serial` */
    NODE_CONSTANT, /* `data` */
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
    NODE_MARK,     /* x under an identity of its own, to differentiate with respect to */
    NODE_DETACH,   /* x, with no gradient */

    /* Only the compiler makes these. */
    NODE_PRODUCT, /* a CONTRACT whose first `serial` loop axes are the result's */
} NodeKind;

typedef struct Node Node;
struct Node {
    /* Everything before `id` is the node's identity, compared as bytes. */
    Node *const *in;
    const IndexMap *map[3];
    const Word *data;
    NodeKind kind;
    DType dtype;
    Function function;
    Word value;
    int serial;
    int inputs;
    int size; /* elements */
    Shape shape;

    int id; /* its place in Graph.nodes, which is after those of its inputs */
};

typedef LIST(Node *) NodeList;

typedef struct {
    Scope *scope;
    int max_nodes;
    NodeList nodes;
    Table shared, interned;
} Graph;

Graph *graph_create(Scope *scope, int max_nodes);
/* The nodes that the roots depend on, themselves included, inputs first. */
NodeList graph_reachable(Graph *g, Node *const *roots, int count);
/* A node like `node` over other inputs of the same shapes. */
Node *graph_rebuild(Graph *g, const Node *node, Node *const *in);

Node *input(Graph *g, int serial, DType dtype, Shape shape);
Node *constant(Graph *g, const Tensor *tensor);
Node *splat(Graph *g, DType dtype, Shape shape, Word value);
Node *positions(Graph *g, Shape shape);
/* b is NULL for a unary function. */
Node *map_node(Graph *g, Function function, Node *a, Node *b);
Node *select_node(Graph *g, Node *condition, Node *a, Node *b);
Node *reshape(Graph *g, Node *x, Shape shape);
Node *view_filled(Graph *g, Node *x, const IndexMap *map, Word fill);
Node *view(Graph *g, Node *x, const IndexMap *map);
Node *unview(Graph *g, Node *x, const IndexMap *map);
Node *reduce_middle(Graph *g, Function function, Node *x);
/* At most one of the three maps may do more than pick and reorder whole axes. */
Node *contract(Graph *g, Node *a, const IndexMap *map_a, Node *b, const IndexMap *map_b,
               const IndexMap *map_y);
/* For the compiler. The first `kept` loop axes are the result's. The sum over the others is cut
 * into `parts`, and the result is [parts, kept elements]. */
Node *contract_tiled(Graph *g, Node *a, const IndexMap *map_a, Node *b, const IndexMap *map_b,
                     int kept, int parts);
Node *concat_middle(Graph *g, Node *const *pieces, int count);
Node *mark(Graph *g, Node *x);
Node *detach(Graph *g, Node *x);

/* Appends an axis, within the limits on a shape. */
void shape_push(Graph *g, Shape *shape, int64_t size);
