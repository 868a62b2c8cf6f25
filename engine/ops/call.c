#include "engine/ops/call.h"

#include "engine/ops/attrs.h"

static int kind_of(const Op *op, const Argument *argument)
{
    return op->inputs[argument->input].flags & KIND_MASK;
}

static bool is_promoted(int kind)
{
    return kind >= PROMOTED && kind <= INTEGER;
}

static DType natural_dtype(const Call *c, const Argument *argument)
{
    return !argument->literal           ? value_dtype(argument->value)
           : argument->literal->boolean ? DT_BOOL
                                        : c->default_float;
}

/* A literal does not widen the other operands if their dtype can hold it. */
static DType promoted_dtype(const Call *c, const Argument *arguments, int count)
{
    DType dtype = DT_BOOL;
    int demand = PROMOTED;
    bool named = false;
    c->scope->at = c->path;
    for (int i = 0; i < count; i++) {
        const Argument *argument = &arguments[i];
        int kind = kind_of(c->op, argument);
        if (!is_promoted(kind))
            continue;
        demand = MAX(demand, kind);
        named |= !argument->literal;
        DType has = natural_dtype(c, argument);
        if (!argument->literal && (kind != INTEGER || dtype_is_integer(has)))
            dtype = dtype_promote(c->scope, dtype, has);
    }
    for (int i = 0; i < count && demand != INTEGER; i++) {
        const Literal *literal = arguments[i].literal;
        if (literal && is_promoted(kind_of(c->op, &arguments[i])) &&
            !(named && literal_fits(literal, dtype)))
            dtype = dtype_promote(c->scope, dtype, natural_dtype(c, &arguments[i]));
    }
    if (demand == FLOAT && DTYPES[dtype].kind < KIND_FLOAT)
        return c->default_float;
    return demand != PROMOTED && dtype == DT_BOOL ? DT_INT32 : dtype;
}

/* If its partner is missing or no float, the op says so. */
static DType tangent_dtype(const Call *c, int input)
{
    bool matching = c->op->inputs[input].flags & MATCHING;
    NodeList partners = c->list[matching ? input - 1 : 0];
    int entry = c->list[input].count;
    return entry < partners.count && dtype_is_float(partners.at[entry]->dtype)
               ? partners.at[entry]->dtype
               : c->default_float;
}

static DType wanted_dtype(const Call *c, const Argument *argument, DType promoted)
{
    switch (kind_of(c->op, argument)) {
    case AS_IS:
        return natural_dtype(c, argument);
    case INDEX:
        return DT_INT32;
    case BOOL:
        return DT_BOOL;
    case TANGENT:
        return tangent_dtype(c, argument->input);
    default:
        return promoted;
    }
}

static Node *as_index(Graph *g, const Call *c, const InputSpec *spec, Node *x)
{
    if (!dtype_is_64(x->dtype))
        return x;
    x = cast(g, x, DTYPES[x->dtype].held_as);
    Node *within = clip(g, x, MAX(DTYPES[x->dtype].least, INT32_MIN), INT32_MAX);
    if (spec->flags & SATURATES)
        return within;
    return checked_that_not(
        g, c->host, within, logical_not(g, equal(g, x, within)),
        scope_printf(c->scope, "%s of %s must fit in int32", spec->name, c->op->name));
}

static Value convert(Graph *g, const Call *c, const Argument *argument, DType promoted)
{
    const InputSpec *spec = &c->op->inputs[argument->input];
    int kind = kind_of(c->op, argument);
    DType has = natural_dtype(c, argument), wanted = wanted_dtype(c, argument, promoted),
          part = dtype_part(wanted);
    g->scope->at = argument->path;
    require(g, has != DT_COMPLEX64 || (spec->flags & (COMPLEX | EACH_PART)), ERR_DTYPE_MISMATCH,
            "%s of %s cannot be complex64", spec->name, c->op->name);

    Value value = argument->value;
    bool kind_fits = DTYPES[has].kind <= DTYPES[wanted].kind;
    if (argument->literal)
        value.real = literal_node(g, argument->literal, part);
    else if (argument->reread && dtype_is_float(has) &&
             (!kind_fits || (kind == TANGENT && has < wanted)))
        value.real = argument->reread(argument->source, wanted);
    else
        require(g, kind_fits, ERR_DTYPE_MISMATCH, "%s of %s must be %s, not %s", spec->name,
                c->op->name, dtype_name(wanted), dtype_name(has));
    if (kind == INDEX)
        value.real = as_index(g, c, spec, value.real);
    value.real = cast(g, value.real, part);
    if (is_promoted(kind) && dtype_is_float(part))
        value.real = cast(g, value.real, DTYPES[part].held_as);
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

ValueList op_call(Graph *g, Host *host, const NodeSpec *node, const Argument *arguments, int count)
{
    const Op *op = node->op;
    if (op->lower_whole)
        return op->lower_whole(g, host, node, arguments);
    Call call = {g->scope, host, op, node->path, default_float(node->doubles)};
    attrs_bind(&call, node->attrs);
    Call imaginary = call;
    bool by_parts = false;
    DType promoted = promoted_dtype(&call, arguments, count);
    for (int k = 0; k < count; k++) {
        int i = arguments[k].input;
        Value value = convert(g, &call, &arguments[k], promoted);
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
    g->scope->at = node->path;
    for (int i = 0; i < MAX_INPUTS && op->inputs[i].name; i++)
        require(g, call.in[i] || (op->inputs[i].flags & OPTIONAL), ERR_INVALID_REQUEST,
                "%s needs the input \"%s\"", op->name, op->inputs[i].name);

    lower(g, &call);
    if (by_parts) {
        lower(g, &imaginary);
        for (int i = 0; i < MIN(call.outputs.count, imaginary.outputs.count); i++)
            call.outputs.at[i].imag = imaginary.outputs.at[i].real;
    }
    for (int i = 0; i < call.outputs.count && dtype_is_float(promoted); i++)
        if (value_dtype(call.outputs.at[i]) == DTYPES[promoted].held_as)
            call.outputs.at[i].real = cast(g, call.outputs.at[i].real, promoted);
    return call.outputs;
}
