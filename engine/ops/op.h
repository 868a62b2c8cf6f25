/* The op table. An op is a row that states its inputs and attrs, and a function that writes it in
 * primitives. Its shape, gradient, fusion and device code all follow from that function. */
#pragma once

#include "engine/base/text.h"
#include "engine/graph/build.h"
#include "engine/query.h"

enum { MAX_INPUTS = 7, MAX_ATTRS = 8 };

/* What an input must be. The op's function receives it converted. */
enum {
    AS_IS = 0,
    /* All inputs of these four kinds are promoted to one dtype. A float of 16 bits arrives as
     * float32, and the op's floats are rounded to it afterwards. */
    PROMOTED = 1,
    NUMBER = 2,  /* a bool counts as int32 */
    FLOAT = 3,   /* a bool or an integer counts as the default float */
    INTEGER = 4, /* a bool counts as int32 */
    INDEX = 5,   /* any integer, which arrives as int32 */
    BOOL = 6,
    TANGENT =
        7, /* takes the dtype of the first input, or if MATCHING of the entry that it matches */
    KIND_MASK = 7,

    OPTIONAL = 8,
    MANY = 16,       /* a list, or a single entry */
    MATCHING = 32,   /* a list if the input before it is one */
    VARIADIC = 64,   /* the only input: the node's whole array */
    WRT = 128,       /* to differentiate with respect to: a name, whose value gets a MARK */
    COMPLEX = 256,   /* may be complex64, and the function handles that */
    EACH_PART = 512, /* may be complex64: the function is called for each part */
    SATURATES =
        1024, /* an INDEX beyond int32 is merely out of range, and needs no error of its own */
};

typedef struct {
    const char *name;
    int flags;
} InputSpec;

typedef enum {
    ATTR_BOOL,
    ATTR_INT,
    ATTR_NUMBER,
    ATTR_STRING,
    ATTR_INTS,    /* an integer or a list of them */
    ATTR_NUMBERS, /* a number or a list of them */
    ATTR_STRINGS,
    ATTR_PAIRS,   /* [[before, after], ...] */
    ATTR_PADDING, /* "same", "valid", an integer, or pairs */
    /* Those of Loop: */
    ATTR_NODES,
    ATTR_CARRIES,
    ATTR_OPERANDS,
} AttrType;

typedef struct {
    const char *name;
    AttrType type;
    const AttrValue *fallback; /* NULL if it is required */
    const char *alias;
} AttrSpec;

/* Fallbacks, for the rows. */
#define MAY_BE_ABSENT (&(const AttrValue){VALUE_NONE})
#define OR_FLAG(value) (&(const AttrValue){VALUE_FLAG, .number = (value)})
#define OR_NUMBER(value) (&(const AttrValue){VALUE_NUMBER, .number = (value)})
#define OR_STRING(value) (&(const AttrValue){VALUE_STRING, .string = (value)})

typedef struct Call Call;
typedef struct Network Network;
typedef struct Definition Definition;
typedef struct Block Block;

typedef struct Argument Argument;
typedef struct Host Host;
typedef LIST(struct Value) ValueList;

struct Op {
    const char *name;
    const char *summary;
    /* Returns the output, or NULL after giving any other kind of result to output(). */
    Node *(*lower)(Graph *g, Call *c);
    InputSpec inputs[MAX_INPUTS];
    AttrSpec attrs[MAX_ATTRS];
    int variant; /* tells apart the ops that share a function */
    const char *alias;
    /* In place of `lower`, for an op that stands for several nodes. */
    Definition *(*define)(Network *network, const NodeSpec *node, Block *block, bool lazy);
    /* In place of `lower`, for a formula. It gets an argument for each input, unconverted. */
    ValueList (*lower_whole)(Graph *g, Host *host, const NodeSpec *node, const Argument *arguments);
};

/* Each family's rows end with an empty one. */
extern const Op *const OP_FAMILIES[];
extern const Op *const IDENTITY_OP;

/* A tensor in the graph. complex64 is a pair of real nodes. */
typedef struct Value {
    Node *real, *imag;
    const NodeList *items; /* if set, it is a model's sequence of these, and `real` their count */
    const struct TensorArray *array; /* a sequence that has its items here instead */
    /* In a loop whose steps compute both sides of a branch: whether its side is the one taken. */
    Node *taken;
    const struct Item *item; /* what it was in its formula, if that was no mere tensor */
} Value;

struct Call {
    Scope *scope;
    struct Host *host;
    const Op *op;
    const Path *path;
    DType default_float;
    Node *in[MAX_INPUTS], *imag[MAX_INPUTS]; /* of a list, its first entry; NULL if absent */
    NodeList list[MAX_INPUTS];
    const Path *input_paths[MAX_INPUTS];
    const AttrValue *attrs[MAX_ATTRS]; /* NULL if absent */
    const Path *attr_paths[MAX_ATTRS];
    ValueList outputs;
};

/* Each adds an output and returns NULL. */
Node *output(Call *c, Node *x);
Node *output_value(Call *c, Value value);

Value input_value(const Call *c, int i);
/* Points later failures at an input, and returns it. */
Node *blame_input(Call *c, int i);
Node *input_of_rank(Call *c, int i, int least, int most);

DType value_dtype(Value value);
/* The complex value whose parts lie along the last axis. */
Value value_of_pairs(Graph *g, Node *pairs);
