/* What a request asks for, apart from its tensors. Front ends fill these in: JSON, the other
 * servers' protocols and the loaders of models. The engine reads no text of theirs.
 *
 * A Path says where in the front end's input a part came from, for errors. It may be NULL. */
#pragma once

#include "engine/base/tensor.h"

typedef enum {
    VALUE_NONE,
    VALUE_FLAG, /* `number` is 0 or 1 */
    VALUE_NUMBER,
    VALUE_STRING,
    VALUE_NUMBERS, /* `count` of them. An empty one stands for an empty list of any kind. */
    VALUE_PAIRS,   /* `count` numbers, two to a pair */
    VALUE_STRINGS,
    VALUE_OTHER, /* the front end met something that fits no attr */
} ValueKind;

typedef struct {
    ValueKind kind;
    int count;
    Number number;
    const char *string;
    const double *numbers;
    const char *const *strings;
} AttrValue;

/* Its name and kind are checked against the op's row when the node is lowered. */
typedef struct {
    const char *name;
    AttrValue value;
} Attr;

typedef LIST(Attr) Attrs;

/* Numbers written in place of an input's name. They have no dtype until the op gives them one. */
typedef struct {
    Shape shape;
    LIST(Number) values;
    bool boolean;
} Literal;

/* With both a name and a literal, the literal serves if nothing has that name. */
typedef struct {
    int input; /* which of the op's inputs it is for; the entries of a list are consecutive */
    const char *name;
    const Literal *literal;
    const Path *path;
    /* In place of both: an output of a node that is in no list, and that several may read. */
    const struct NodeSpec *shared;
    int output;
} NodeInput;

typedef struct Op Op;

/* Fails the scope for an unknown name. */
const Op *op_named(Scope *scope, const char *name);

typedef struct NodeSpec {
    const char *name;
    const Op *op;
    LIST(NodeInput) inputs;
    Attrs attrs;
    const Path *path;
    bool doubles;                  /* the default float is float64 */
    const struct LoopSpec *loop;   /* in place of the attrs of a Loop */
    const struct Formula *formula; /* if it was written as one, whose text is then its attr */
} NodeSpec;

typedef LIST(NodeSpec) NodeSpecs;

/* The dtype of numbers and of new floats, where nothing else gives one. */
static inline DType default_float(bool doubles)
{
    return doubles ? DT_FLOAT64 : DT_FLOAT32;
}

/* The inputs of Grad, Jvp and Jacobian. */
enum { DERIVATIVE_OF, DERIVATIVE_WRT, DERIVATIVE_DIRECTION };

/* "name" or "name:N" */
typedef struct {
    const char *name;
    const Path *path;
} TensorName;

typedef LIST(TensorName) TensorNames;

/* A name in a loop's body, and the tensor outside that it starts as or takes the rows of. */
typedef struct {
    const char *name;
    NodeInput start;
    NodeInput next; /* unless it is scanned */
} LoopCarry;

typedef struct LoopSpec {
    NodeSpecs body;
    LIST(LoopCarry) carries, scans;
    TensorNames trace;
    TensorName until; /* may have no name */
    bool has_steps;
    double steps; /* whole, and not negative */
} LoopSpec;

typedef struct {
    const char *name; /* of an input or a weight */
    TensorName next;
} Carried;

typedef struct {
    double steps; /* as it was asked for, so perhaps not a count */
    LIST(Carried) carry;
    TensorNames trace;
    TensorName until; /* may have no name */
    const Path *path;
} Iterate;

typedef struct {
    NodeSpecs nodes;
    const TensorNames *outputs; /* NULL for the model's, or else the last node */
    const NodeSpec *gradients;  /* a Grad without a name, or NULL */
    const Iterate *iterate;
    bool base64, dry_run, profile;
    bool doubles;   /* inputs without a dtype are float64 */
    double timeout; /* in seconds; 0 for none */
} Query;

/* It asks for a model's own outputs. */
static const Query EMPTY_QUERY;
