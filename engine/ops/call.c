#include "engine/ops/call.h"

#include "engine/ops/attrs.h"

DType value_dtype(Value value)
{
    return value.imag ? DT_COMPLEX64 : value.real->dtype;
}

Value value_of_pairs(Graph *g, Node *pairs)
{
    int last = pairs->shape.rank - 1;
    return (Value){squeeze(g, slice_axis(g, pairs, last, 0, 1), AXIS(last)),
                   squeeze(g, slice_axis(g, pairs, last, 1, 1), AXIS(last))};
}

Node *output(Call *c, Node *x)
{
    return output_value(c, (Value){x, NULL});
}

Node *output_value(Call *c, Value value)
{
    int rank = value.real->shape.rank;
    c->scope->at = c->path;
    require(c, rank <= MAX_RANK, ERR_SHAPE_MISMATCH,
            "the result of %s would have %d axes, and the most is %d", c->op->name, rank, MAX_RANK);
    PUSH(c->scope, c->outputs, value);
    return NULL;
}

Value input_value(const Call *c, int i)
{
    return (Value){c->in[i], c->imag[i]};
}

Node *blame_input(Call *c, int i)
{
    c->scope->at = c->input_paths[i];
    return c->in[i];
}

Node *input_of_rank(Call *c, int i, int least, int most)
{
    Node *x = blame_input(c, i);
    int rank = x->shape.rank;
    require(c, rank >= least && rank <= most, ERR_SHAPE_MISMATCH,
            "%s of %s must have %s%d axes, but its shape is %s", c->op->inputs[i].name, c->op->name,
            least == most  ? ""
            : rank < least ? "at least "
                           : "at most ",
            rank < least ? least : most, shape_text(c->scope, &x->shape));
    return x;
}

static int kind_of(const Op *op, const Argument *argument)
{
    return op->inputs[argument->input].flags & KIND_MASK;
}

static bool is_promoted(int kind)
{
    return kind >= PROMOTED && kind <= FLOAT;
}

static DType natural_dtype(const Argument *argument)
{
    return !argument->literal           ? value_dtype(argument->value)
           : argument->literal->boolean ? DT_BOOL
                                        : DT_FLOAT32;
}

/* A literal does not widen the other operands if their dtype can hold it. */
static DType promoted_dtype(const Op *op, const Argument *arguments, int count)
{
    DType dtype = DT_BOOL, least = DT_BOOL;
    bool named = false;
    for (int i = 0; i < count; i++) {
        int kind = kind_of(op, &arguments[i]);
        if (!is_promoted(kind))
            continue;
        least = MAX(least, (DType)(kind - PROMOTED));
        named |= !arguments[i].literal;
        dtype = arguments[i].literal ? dtype : MAX(dtype, natural_dtype(&arguments[i]));
    }
    for (int i = 0; i < count; i++) {
        const Literal *literal = arguments[i].literal;
        if (literal && is_promoted(kind_of(op, &arguments[i])) &&
            !(named && literal_fits(literal, dtype)))
            dtype = MAX(dtype, natural_dtype(&arguments[i]));
    }
    return MAX(dtype, least);
}

static Value convert(Graph *g, const Op *op, const Argument *argument, DType promoted)
{
    const InputSpec *spec = &op->inputs[argument->input];
    int kind = kind_of(op, argument);
    DType has = natural_dtype(argument);
    DType wanted = kind == AS_IS   ? has
                   : kind == INDEX ? DT_INT32
                   : kind == BOOL  ? DT_BOOL
                                   : promoted;
    DType part = MIN(wanted, DT_FLOAT32);
    g->scope->at = argument->path;
    require(g, has != DT_COMPLEX64 || (spec->flags & (COMPLEX | EACH_PART)), ERR_DTYPE_MISMATCH,
            "%s of %s cannot be complex64", spec->name, op->name);

    Value value = argument->value;
    if (argument->literal)
        value.real = literal_node(g, argument->literal, part);
    else if (has > wanted && argument->reread)
        value.real = argument->reread(argument->source, wanted);
    else
        require(g, has <= wanted, ERR_DTYPE_MISMATCH, "%s of %s must be %s, not %s", spec->name,
                op->name, dtype_name(wanted), dtype_name(has));
    value.real = cast(g, value.real, part);
    if (wanted == DT_COMPLEX64 && !value.imag)
        value.imag = like(g, value.real, 0);
    return value;
}

static void lower(Graph *g, Call *c)
{
    c->scope->at = c->path;
    Node *y = c->op->lower(g, c);
    if (y)
        output(c, y);
}

ValueList op_call(Graph *g, Host *host, const Op *op, const Argument *arguments, int count,
                  Attrs attrs, const Path *path)
{
    Call call = {.scope = g->scope, .host = host, .op = op, .path = path};
    attrs_bind(&call, attrs);
    Call imaginary = call;
    bool by_parts = false;
    DType promoted = promoted_dtype(op, arguments, count);
    for (int k = 0; k < count; k++) {
        int i = arguments[k].input;
        Value value = convert(g, op, &arguments[k], promoted);
        Node *second = value.imag ? value.imag : value.real;
        by_parts |= value.imag && (op->inputs[i].flags & EACH_PART);
        if (!call.in[i]) {
            call.in[i] = value.real;
            call.imag[i] = value.imag;
            imaginary.in[i] = second;
            call.input_paths[i] = imaginary.input_paths[i] = arguments[k].path;
        }
        PUSH(g->scope, call.list[i], value.real);
        PUSH(g->scope, imaginary.list[i], second);
    }
    g->scope->at = path;
    for (int i = 0; i < MAX_INPUTS && op->inputs[i].name; i++)
        require(g, call.in[i] || (op->inputs[i].flags & OPTIONAL), ERR_INVALID_REQUEST,
                "%s needs the input \"%s\"", op->name, op->inputs[i].name);

    lower(g, &call);
    if (by_parts) {
        lower(g, &imaginary);
        for (int i = 0; i < MIN(call.outputs.count, imaginary.outputs.count); i++)
            call.outputs.at[i].imag = imaginary.outputs.at[i].real;
    }
    return call.outputs;
}
