/* An ONNX op is a row of a table and a formula over our ops and primitives. This is what a formula
 * gets: its inputs, checked as the row says, and its attributes. */
#pragma once

#include "engine/formats/onnx/wire.h"
#include "engine/graph/sequence.h"
#include "engine/model/lowering.h"

typedef struct OnnxCall OnnxCall;

typedef struct {
    const char *name; /* with its domain and a colon before it, outside the default one */
    /* Returns the last output, after giving any earlier ones to onnx_output(). */
    Node *(*lower)(Graph *g, OnnxCall *c);
    /* A letter for each input:
     *
     *     A  anything    N  a number    F  a float    I  an integer    B  a bool
     *
     * The inputs with capitals share one dtype; those with small letters have their own. A k is a
     * number whose value decides a shape, and is known. The inputs after a ? may be absent, and a *
     * repeats the letter before it. Floats of 16 bits under N, F, n and f arrive as float32, and
     * the outputs are rounded again if the first input was one. An s is a sequence, and a v any
     * value at all; the formula finds these in its Lowering. */
    const char *inputs;
    const char *attributes; /* those that it honours, with spaces between them */
    int variant;            /* tells apart the ops that share a formula */
} OnnxOp;

typedef struct {
    const OnnxOp *op;
    const char *name; /* may be empty */
    int opset, inputs, outputs;
    LIST(const Wire__Attribute *) attributes;
    const struct Subgraph *body; /* if it has that attribute */
    const Wire__Graph *body_wire;
} OnnxNode;

enum { MOST_NAMED_INPUTS = 12 };

struct OnnxCall {
    Scope *scope;
    Lowering *l;
    const OnnxNode *node;
    int opset, variant;
    Node **x; /* at least MOST_NAMED_INPUTS; NULL where one is absent */
    int count;
};

/* Lowers a ForeignNode whose data is an OnnxNode. */
Node *onnx_lower(Graph *g, Lowering *l);

void onnx_output(OnnxCall *c, Node *x);
/* Returns NULL. */
Node *onnx_output_value(OnnxCall *c, Value value);

/* An optional value that has an element is that element. One without is a sequence of these. */
extern const NodeList ONNX_NOTHING;
/* The list must live as long as the graph. */
Value onnx_sequence(Graph *g, const NodeList *items);
/* "a tensor", "a sequence" or "an empty optional value". */
const char *onnx_kind_of(Value value);

/* Input i, whose rank must lie between these. */
Node *onnx_input(OnnxCall *c, int i, int least, int most);

/* NULL if it is absent. */
const Wire__Attribute *onnx_attribute(const OnnxNode *node, const char *name);
int64_t onnx_int(OnnxCall *c, const char *name, int64_t fallback);
double onnx_float(OnnxCall *c, const char *name, double fallback);
/* The position of its string among the words, of which the first is the default. */
int onnx_choice(OnnxCall *c, const char *name, const char *words);
/* The dtype that an attribute gives by its number. */
DType onnx_dtype(OnnxCall *c, const char *name, DType fallback);

typedef struct {
    const Number *at; /* NULL if there is no such list */
    int count;
} Numbers;

enum { NO_INPUT = -1 };

/* The values of a known input, or else of the attribute that earlier opsets had in its place. The
 * name may be NULL. */
Numbers onnx_list(OnnxCall *c, int input, const char *name);
/* The same, which must have `count` entries. If it is absent, each is the fallback. */
const Number *onnx_list_of(OnnxCall *c, int input, const char *name, int count, Number fallback);
Number onnx_scalar(OnnxCall *c, int input, Number fallback);

/* Negative axes count from the end. */
int onnx_axis(OnnxCall *c, Number axis, int rank);
Axes onnx_axes(OnnxCall *c, Numbers axes, int rank);
/* The axes in a list, which are all of them in order if it is absent. */
Shape onnx_axis_list(OnnxCall *c, Numbers axes, int rank);
int onnx_size(OnnxCall *c, Number size, int least);
Shape onnx_shape(OnnxCall *c, Numbers sizes);
/* Fails if the sizes do not fit. */
Node *onnx_reshape(OnnxCall *c, Node *x, Shape shape);
/* A vector, or a scalar, shaped to broadcast along one of `rank` axes. */
Node *onnx_along(OnnxCall *c, Node *vector, int axis, int rank);
/* Indices in [-length, length) as int32 in [0, length). Any other fails the request. */
Node *onnx_indices(OnnxCall *c, Node *indices, int length);
/* NumPy's matmul, in which either operand may be a vector. */
Node *onnx_product(OnnxCall *c, Node *a, Node *b);
