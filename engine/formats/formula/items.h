/* The values inside a formula while it is lowered. Shapes are known by then, so besides tensors
 * there are Python's plain values: numbers, strings and lists. Those are computed at once, can
 * serve as attrs, and have no dtype until an op gives them one. Items never change. */
#pragma once

#include "engine/ops/call.h"

enum { LONGEST_LIST = 1 << 15 }; /* counting the entries of the lists inside it */

typedef enum {
    ITEM_NONE,
    ITEM_NUMBER,
    ITEM_STRING,
    ITEM_LIST,
    ITEM_TENSOR,
    ITEM_SLICE,
    ITEM_ELLIPSIS,
} ItemKind;

/* Arithmetic gives the later of its operands' types. */
typedef enum {
    PLAIN_BOOL,
    PLAIN_INTEGER,
    PLAIN_SIZE, /* an integer that comes from a shape, and as a tensor is int64 */
    PLAIN_FLOAT,
    NOT_PLAIN,
} PlainType;

typedef enum {
    FORM_LIST,
    FORM_TUPLE,
    FORM_ARRAY,   /* + and * work on its elements */
    FORM_RESULTS, /* a tuple that an op gave. For a tensor: an index picks among its `items`. */
} ListForm;

typedef struct Item Item;
typedef LIST(const Item *) Items;

struct Item {
    ItemKind kind;
    PlainType type; /* of a number, or of all the numbers in a list */
    Number number;
    const char *string;
    Argument tensor;
    Items items; /* of a list or a slice, or all results of the op that gave this tensor first */
    ListForm form;
    int depth, entries; /* of a list, with those inside it */
};

typedef struct {
    Scope *scope;
    Graph *g;
    Host *host;
    bool doubles;
    const Path *path; /* of the step at work */
    /* Where to go when a value is needed that only a run can give. The formula is lowered again
     * once that stage has run. */
    jmp_buf *staged;
} Evaluation;

extern const Item NONE_ITEM;

const Item *item_new(Evaluation *e, Item item);
const Item *item_number(Evaluation *e, PlainType type, Number number);
const Item *item_integer(Evaluation *e, Number number);
const Item *item_string(Evaluation *e, const char *string);
const Item *item_list(Evaluation *e, ListForm form, Items items);
/* A tuple of sizes. */
const Item *item_sizes(Evaluation *e, Shape shape);
const Item *item_tensor(Evaluation *e, Value value);
const Item *item_node(Evaluation *e, Node *x);

/* A list as an array; anything else as it is. */
const Item *item_as_array(Evaluation *e, const Item *item);

bool item_is_plain(const Item *item);
/* "a string", "a tensor" and so on, for messages. */
const char *item_kind(const Item *item);
/* A list's entries, a tensor's rows, or the results of an op. */
Items item_entries(Evaluation *e, const Item *item);

/* As a tensor. A list of tensors is stacked. */
Value item_value(Evaluation *e, const Item *item);
Shape item_shape(Evaluation *e, const Item *item);
DType item_dtype(Evaluation *e, const Item *item);
/* Plain numbers keep all the digits that the dtype has. */
const Item *item_cast(Evaluation *e, const Item *item, DType dtype);
/* A string as a dtype. */
DType item_as_dtype(Evaluation *e, const Item *item);

/* The item with numbers in place of its tensors, which may take a stage. `what` is for messages. */
const Item *item_known(Evaluation *e, const Item *item, const char *what);
/* A whole number. Those beyond int32 become its ends. */
int item_int(Evaluation *e, const Item *item, const char *what);
/* An axis of a tensor of this rank, counted from the start. */
int item_axis(Evaluation *e, const Item *item, int rank);

/* An item for one of an op's inputs, or under the name of one of its attrs. */
typedef struct {
    const char *attr;
    const Item *item;
    int input;
} Operand;

const Item *items_apply(Evaluation *e, const Op *op, const Operand *operands, int count);
/* The same by the op's name. Operands that name no attr are its inputs in order.
 *
 *     APPLY(e, "Sum", {.item = x}, {"axis", axis}) */
#define APPLY(e, op, ...)                                                                          \
    items_apply_named(e, op, (Operand[]){__VA_ARGS__}, COUNT_OF(((Operand[]){__VA_ARGS__})))
#define OP1(e, op, x) APPLY(e, op, {.item = (x)})
#define OP2(e, op, a, b) APPLY(e, op, {.item = (a)}, {.item = (b)})
#define OP3(e, op, a, b, c) APPLY(e, op, {.item = (a)}, {.item = (b)}, {.item = (c)})
const Item *items_apply_named(Evaluation *e, const char *op, Operand *operands, int count);
/* Concat or Pack. */
const Item *items_join(Evaluation *e, const char *op, Items pieces, int axis);
const Item *item_reshape(Evaluation *e, const Item *x, Shape shape);
/* Axis i of the result is axis order.dim[i] of x. */
const Item *item_transpose(Evaluation *e, const Item *x, Shape order);
