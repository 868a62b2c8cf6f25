/* A row says how one of TensorFlow's ops is computed, and which attrs and inputs that takes.
 *
 * Most rows apply the request op of the same name: the node's inputs are its operands, in order,
 * but for those that rules turn into attrs. Where TensorFlow means something else by the name, or
 * requests have no such op, the row brings an op of its own:
 *
 *     {"Sum", 2, {{"axis", FROM_INPUT(1)}, {"keepDims", FROM_ATTR("keep_dims")}}}
 *     {"Mod", 2, OWN(truncated_remainder, {{"x", NUMBER}, {"y", NUMBER}})} */
#pragma once

#include "engine/formats/tensorflow/graph_attrs.h"

typedef AttrValue AttrFilter(Lowering *l, AttrValue value);

AttrFilter lower_case;
AttrFilter sole_entry; /* of a list of one */

/* How one attr of our op is made. */
typedef struct {
    const char *name;
    const char *from_attr;
    bool from_input;
    int input;                 /* -1 is the last */
    AttrFilter *filter;        /* may be NULL */
    const AttrValue *fallback; /* if the node has no such attr or input; may be NULL */
} AttrRule;

#define FROM_ATTR(name) .from_attr = (name)
#define FROM_INPUT(i) .from_input = true, .input = (i)

/* The dtype of an output that does not follow from the operands. */
typedef struct {
    bool given;
    DType dtype;
    const char *attr; /* that may name another */
} ResultType;

// clang-format off
#define ALWAYS(dtype) {true, dtype}
#define TYPE_IN(attr, fallback) {true, fallback, attr}
#define OWN(...) .own = &(const Op){.lower = __VA_ARGS__}
// clang-format on

enum { ANY_INPUTS = -1, MAX_TYPED_RESULTS = 4 };

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): rows are written in this order
typedef struct GraphOp {
    const char *name;
    int inputs; /* without control inputs */
    AttrRule attrs[MAX_ATTRS];
    const char *op;                        /* the request op, if not of the same name */
    Node *(*lower)(Graph *g, Lowering *l); /* in place of just applying the op */
    const Op *own;                         /* in place of a request op */
    int variant;                           /* for `lower`, or else added to the op's */
    const char *reads;                     /* the attrs that `lower` reads, with spaces between */
    const char *outputs; /* their names, by which functions refer to them, if there are several */
    bool takes_arrays;   /* as well as tensors */
    ResultType results[MAX_TYPED_RESULTS];
    /* Why a node with these attrs and inputs cannot be computed, or NULL. */
    const char *(*refusal)(Scope *scope, const GraphNode *node);
} GraphOp;

/* Each family's rows end with an empty one. */
extern const GraphOp GRAPH_MATH_OPS[], GRAPH_REDUCE_OPS[], GRAPH_ARRAY_OPS[], GRAPH_INDEX_OPS[],
    GRAPH_NETWORK_OPS[], GRAPH_RESIZE_OPS[], GRAPH_IMAGE_OPS[], GRAPH_SIGNAL_OPS[],
    GRAPH_LINALG_OPS[], GRAPH_CONTROL_OPS[], GRAPH_LOOP_OPS[], GRAPH_LIST_OPS[];

/* For the rows' functions. Where a stage is pending, those that apply an op give no outputs. */

const GraphOp *row_of(const Lowering *l);
/* The node's inputs that no rule makes an attr of. */
ValueList row_operands(Lowering *l);
/* Applies the row's op with the row's attrs and `more`. */
ValueList row_apply(Lowering *l, ValueList operands, Attrs more);
/* The same, where `length` operands are the entries of an input of the op that is a list. */
ValueList row_apply_with_list(Lowering *l, ValueList operands, int length, Attrs more);
Node *first_of(ValueList outputs);
/* Both of two values of Value.taken, either of which may be NULL for always. */
Node *both_taken(Graph *g, Node *a, Node *b);
/* Whether all inputs lie on branches that are taken, or NULL. */
Node *inputs_taken(Lowering *l);

/* Functions that serve rows of several families. */
Node *as_written(Graph *g, Lowering *l);
/* Gives its inputs as they are. */
Node *pass_on(Graph *g, Lowering *l);
/* For the ops of ours that know only channels last. */
Node *channels_last(Graph *g, Lowering *l);

/* The last axis, cut or padded with zeros to this length. */
Node *with_length(Graph *g, Node *x, int length);
