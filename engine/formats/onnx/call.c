#include "engine/formats/onnx/call.h"

#include <ctype.h>
#include <string.h>

const NodeList ONNX_NOTHING;

Value onnx_sequence(Graph *g, const NodeList *items)
{
    return (Value){fill(g, DT_INT64, SCALAR, items->count), .items = items};
}

const char *onnx_kind_of(Value value)
{
    return !value.items                   ? "a tensor"
           : value.items == &ONNX_NOTHING ? "an empty optional value"
                                          : "a sequence";
}

static bool suits(char letter, DType dtype)
{
    switch (tolower(letter)) {
    case 'a':
        return true;
    case 'b':
        return dtype == DT_BOOL;
    case 'i':
        return dtype_is_integer(dtype);
    case 'f':
        return dtype_is_float(dtype);
    default:
        return dtype != DT_BOOL;
    }
}

static bool is_widened(char letter, DType dtype)
{
    return dtype_is_float(dtype) && strchr("NFnf", letter);
}

/* Returns false if a stage has yet to fetch its value. */
static bool take_input(OnnxCall *c, int i, char letter, const Node **shared)
{
    Graph *g = c->l->g;
    Value value = c->l->in[i];
    if (letter == 'v')
        return true;
    require(c, value.items != &ONNX_NOTHING && (letter == 's') == (value.items != NULL),
            ERR_INVALID_MODEL, "input %d must be %s, not %s", i,
            letter == 's' ? "a sequence" : "a tensor", onnx_kind_of(value));
    Node *x = value.real;
    DType dtype = value_dtype(value);
    require(c, dtype != DT_COMPLEX64 && suits(letter, dtype), ERR_DTYPE_MISMATCH,
            "input %d cannot be %s", i, dtype_name(dtype));
    if (isupper(letter)) {
        *shared = *shared ? *shared : x;
        require(c, dtype == (*shared)->dtype, ERR_DTYPE_MISMATCH,
                "input %d is %s, but an earlier one is %s", i, dtype_name(dtype),
                dtype_name((*shared)->dtype));
    }
    if (letter == 'k') {
        const Word *data = known_value(g, c->l->host, x);
        if (!data)
            return false;
        x = constant(g, &(Tensor){dtype, x->shape, (Word *)data});
    }
    c->x[i] = is_widened(letter, dtype) ? cast(g, x, DTYPES[dtype].held_as) : x;
    return true;
}

static bool take_inputs(OnnxCall *c)
{
    const Node *shared = NULL;
    const char *letter = c->node->op->inputs;
    bool optional = false;
    for (int i = 0; i < c->count || (*letter && *letter != '*'); i++) {
        optional |= *letter == '?';
        letter += *letter == '?';
        bool present = i < c->count && c->l->in[i].real;
        require(c, present ? *letter != '\0' : optional, ERR_INVALID_MODEL,
                present ? "it cannot take input %d" : "input %d is missing", i);
        if (present && !take_input(c, i, letter[*letter == '*' ? -1 : 0], &shared))
            return false;
        letter += *letter && *letter != '*';
    }
    return true;
}

Node *onnx_lower(Graph *g, Lowering *l)
{
    const OnnxNode *node = l->node->data;
    OnnxCall c = {l->scope,
                  l,
                  node,
                  node->opset,
                  node->op->variant,
                  NEW(l->scope, Node *, MAX(node->inputs, MOST_NAMED_INPUTS)),
                  node->inputs};
    if (*node->name)
        l->scope->within.phrase =
            scope_printf(l->scope, "%s (the node \"%.80s\")", l->scope->within.phrase, node->name);
    Node *last = take_inputs(&c) ? node->op->lower(g, &c) : NULL;
    if (l->host->pending)
        return NULL;
    if (last)
        onnx_output(&c, last);
    require(l, l->outputs.count >= node->outputs, ERR_UNSUPPORTED_MODEL,
            "its output %d is not supported", l->outputs.count);
    const Node *first = node->inputs ? l->in[0].real : NULL;
    for (int i = 0; first && is_widened(*node->op->inputs, first->dtype) && i < l->outputs.count;
         i++)
        if (l->outputs.at[i].real->dtype == DTYPES[first->dtype].held_as)
            l->outputs.at[i].real = cast(g, l->outputs.at[i].real, first->dtype);
    return NULL;
}

void onnx_output(OnnxCall *c, Node *x)
{
    require(c, x->shape.rank <= MAX_RANK, ERR_SHAPE_MISMATCH,
            "a result would have more than %d axes", MAX_RANK);
    lowering_output(c->l, x);
}

Node *onnx_output_value(OnnxCall *c, Value value)
{
    PUSH(c->scope, c->l->outputs, value);
    return NULL;
}

Node *onnx_input(OnnxCall *c, int i, int least, int most)
{
    Node *x = c->x[i];
    require(c, x, ERR_INVALID_MODEL, "input %d is missing", i);
    require(c, x->shape.rank >= least && x->shape.rank <= most, ERR_SHAPE_MISMATCH,
            "input %d must have %s %d axes, but its shape is %s", i,
            x->shape.rank < least ? "at least" : "at most", x->shape.rank < least ? least : most,
            shape_text(c->scope, &x->shape));
    return x;
}

const Wire__Attribute *onnx_attribute(const OnnxNode *node, const char *name)
{
    for (int i = 0; i < node->attributes.count; i++)
        if (!strcmp(node->attributes.at[i]->name, name))
            return node->attributes.at[i];
    return NULL;
}

/* Some writers leave out a value that is 0. */
int64_t onnx_int(OnnxCall *c, const char *name, int64_t fallback)
{
    const Wire__Attribute *a = onnx_attribute(c->node, name);
    require(c, !a || !(a->has_f || a->s || a->n_ints), ERR_INVALID_MODEL, "%s must be an integer",
            name);
    return a ? a->i : fallback;
}

double onnx_float(OnnxCall *c, const char *name, double fallback)
{
    const Wire__Attribute *a = onnx_attribute(c->node, name);
    require(c, !a || !(a->s || a->n_floats), ERR_INVALID_MODEL, "%s must be a number", name);
    return !a ? (float)fallback : a->has_i ? (double)a->i : a->f;
}

int onnx_choice(OnnxCall *c, const char *name, const char *words)
{
    const Wire__Attribute *a = onnx_attribute(c->node, name);
    if (!a)
        return 0;
    const char *given = a->s ? a->s : "", *word = words;
    for (int i = 0; *word; i++) {
        size_t length = strcspn(word, " ");
        if (length == strlen(given) && !strncmp(word, given, length))
            return i;
        word += length + (word[length] == ' ');
    }
    fail(c, ERR_UNSUPPORTED_MODEL, "%s is \"%.40s\", which is not one of: %s", name, given, words);
}

DType onnx_dtype(OnnxCall *c, const char *name, DType fallback)
{
    int64_t type = onnx_int(c, name, 0);
    return type ? wire_dtype(c->scope, type) : fallback;
}

Numbers onnx_list(OnnxCall *c, int input, const char *name)
{
    const Node *x = input == NO_INPUT ? NULL : c->x[input];
    const Wire__Attribute *a = name && !x ? onnx_attribute(c->node, name) : NULL;
    if (!x && !a)
        return (Numbers){0};
    int count = x ? x->size : (int)MAX(a->n_ints, a->n_floats);
    Number *numbers = NEW(c->scope, Number, count + 1);
    for (int i = 0; i < count; i++)
        numbers[i] = x ? (x->data ? element_number(x->dtype, x->data, (size_t)i)
                                  : scalar_number(x->dtype, x->value))
                     : a->n_ints > a->n_floats ? (Number)a->ints[i]
                                               : (Number)a->floats[i];
    return (Numbers){numbers, count};
}

const Number *onnx_list_of(OnnxCall *c, int input, const char *name, int count, Number fallback)
{
    Numbers given = onnx_list(c, input, name);
    require(c, !given.at || given.count == count, ERR_SHAPE_MISMATCH,
            "%s must hold %d number%s, not %d",
            name ? name : scope_printf(c->scope, "input %d", input), count, count == 1 ? "" : "s",
            given.count);
    Number *filled = NEW(c->scope, Number, count + 1);
    for (int i = 0; i < count; i++)
        filled[i] = given.at ? given.at[i] : fallback;
    return filled;
}

Number onnx_scalar(OnnxCall *c, int input, Number fallback)
{
    return *onnx_list_of(c, input, NULL, 1, fallback);
}

int onnx_axis(OnnxCall *c, Number axis, int rank)
{
    require(c, axis >= -rank && axis < rank, ERR_SHAPE_MISMATCH,
            "axis %.0Lf does not exist among %d", axis, rank);
    return (int)axis + ((int)axis < 0 ? rank : 0);
}

Axes onnx_axes(OnnxCall *c, Numbers axes, int rank)
{
    Axes set = 0;
    require(c, rank <= MAX_AXES, ERR_SHAPE_MISMATCH, "a result would have more than %d axes",
            MAX_RANK);
    for (int i = 0; i < axes.count; i++) {
        int axis = onnx_axis(c, axes.at[i], rank);
        require(c, !(set & AXIS(axis)), ERR_INVALID_MODEL, "axis %d is named twice", axis);
        set |= AXIS(axis);
    }
    return set;
}

Shape onnx_axis_list(OnnxCall *c, Numbers axes, int rank)
{
    onnx_axes(c, axes, rank);
    Shape list = {axes.at ? axes.count : rank};
    for (int i = 0; i < list.rank; i++)
        list.dim[i] = axes.at ? onnx_axis(c, axes.at[i], rank) : i;
    return list;
}

int onnx_size(OnnxCall *c, Number size, int least)
{
    require(c, size >= least, ERR_SHAPE_MISMATCH,
            "a size or step is %.0Lf, and must be at least %d", size, least);
    require(c, size <= MAX_ELEMENTS, ERR_LIMIT_EXCEEDED, "a size of %.0Lf passes the limit of %d",
            size, MAX_ELEMENTS);
    return (int)size;
}

Shape onnx_shape(OnnxCall *c, Numbers sizes)
{
    require(c, sizes.count <= MAX_RANK, ERR_SHAPE_MISMATCH, "a result would have more than %d axes",
            MAX_RANK);
    Shape shape = {sizes.count};
    for (int axis = 0; axis < sizes.count; axis++)
        shape.dim[axis] = onnx_size(c, sizes.at[axis], 0);
    return shape;
}

Node *onnx_reshape(OnnxCall *c, Node *x, Shape shape)
{
    require(c, shape_size(&shape) == x->size, ERR_SHAPE_MISMATCH,
            "a tensor of shape %s does not fit %s", shape_text(c->scope, &x->shape),
            shape_text(c->scope, &shape));
    return reshape(c->l->g, x, shape);
}

Node *onnx_along(OnnxCall *c, Node *vector, int axis, int rank)
{
    Shape shape = vector->size == 1 ? SCALAR : SHAPE(vector->size);
    while (shape.rank && axis + shape.rank < rank)
        shape_push(c->l->g, &shape, 1);
    return reshape(c->l->g, vector, shape);
}

Node *onnx_indices(OnnxCall *c, Node *indices, int length)
{
    Graph *g = c->l->g;
    indices = cast(g, indices, dtype_is_64(indices->dtype) ? DT_INT64 : DT_INT32);
    Node *outside = logical_or(g, less(g, indices, like(g, indices, -length)),
                               less_equal(g, like(g, indices, length), indices));
    indices = checked_that_not(g, c->l->host, cast(g, indices, DT_INT32), outside,
                               scope_printf(c->scope, "%s: an index is not in [-%d, %d)",
                                            c->scope->within.phrase, length, length));
    return where(g, less(g, indices, like(g, indices, 0)), offset(g, indices, length), indices);
}

Node *onnx_product(OnnxCall *c, Node *a, Node *b)
{
    Graph *g = c->l->g;
    bool row = a->shape.rank == 1, column = b->shape.rank == 1;
    Node *y = OP(c->l, "MatMul",
                 IN(row ? reshape(g, a, SHAPE(1, a->size)) : a,
                    column ? reshape(g, b, SHAPE(b->size, 1)) : b),
                 NO_ATTRS);
    return squeeze(g, y,
                   (row ? AXIS(y->shape.rank - 2) : 0) | (column ? AXIS(y->shape.rank - 1) : 0));
}
