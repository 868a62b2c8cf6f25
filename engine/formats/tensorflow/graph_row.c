#include "engine/formats/tensorflow/graph_row.h"

#include <ctype.h>

AttrValue lower_case(Lowering *l, AttrValue value)
{
    if (!value.string)
        return value;
    char *lower = scope_printf(l->scope, "%s", value.string);
    for (char *c = lower; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return a_string(lower);
}

AttrValue sole_entry(Lowering *l, AttrValue value)
{
    (void)l;
    return value.kind == VALUE_NUMBERS && value.count == 1 ? a_number(*value.numbers) : value;
}

const GraphOp *row_of(const Lowering *l)
{
    return graph_node_of(l)->op;
}

static int input_of(const Lowering *l, const AttrRule *rule)
{
    return rule->input + (rule->input < 0 ? graph_node_of(l)->data_inputs : 0);
}

static Attrs row_attrs(Lowering *l)
{
    Attrs attrs = {0};
    const AttrRule *rules = row_of(l)->attrs;
    for (const AttrRule *rule = rules; rule < rules + MAX_ATTRS && rule->name; rule++) {
        AttrValue value = rule->from_input  ? node_input_value(l, input_of(l, rule))
                          : rule->from_attr ? node_attr(l, rule->from_attr)
                                            : (AttrValue){VALUE_NONE};
        if (value.kind == VALUE_NONE && rule->fallback)
            value = *rule->fallback;
        else if (value.kind != VALUE_NONE && rule->filter)
            value = rule->filter(l, value);
        if (value.kind != VALUE_NONE)
            PUSH(l->scope, attrs, (Attr){rule->name, value});
    }
    return attrs;
}

ValueList row_operands(Lowering *l)
{
    ValueList operands = {0};
    const AttrRule *rules = row_of(l)->attrs;
    for (int i = 0; i < graph_node_of(l)->data_inputs; i++) {
        bool taken = false;
        for (const AttrRule *rule = rules; rule < rules + MAX_ATTRS; rule++)
            taken |= rule->from_input && input_of(l, rule) == i;
        if (!taken)
            PUSH(l->scope, operands, l->in[i]);
    }
    return operands;
}

static Op op_of(Lowering *l)
{
    const GraphOp *row = row_of(l);
    Op op = row->own ? *row->own : *op_named(l->scope, row->op ? row->op : row->name);
    op.name = row->own ? row->name : op.name;
    op.variant |= row->variant;
    return op;
}

ValueList row_apply_with_list(Lowering *l, ValueList operands, int length, Attrs more)
{
    Attrs attrs = row_attrs(l);
    for (int i = 0; i < more.count; i++)
        PUSH(l->scope, attrs, more.at[i]);
    if (l->host->pending)
        return (ValueList){0};
    Op op = op_of(l);
    Argument *arguments = NEW(l->scope, Argument, operands.count);
    for (int i = 0, input = 0, listed = 0; i < operands.count; i++) {
        require(l, input < MAX_INPUTS && op.inputs[input].name, ERR_INVALID_MODEL,
                "%s cannot take %d inputs", op.name, operands.count);
        arguments[i] = (Argument){.input = input, .value = operands.at[i]};
        input += !(op.inputs[input].flags & (MANY | VARIADIC)) || ++listed >= length;
    }
    return op_call(l->g, l->host, &(NodeSpec){.op = &op, .attrs = attrs}, arguments,
                   operands.count);
}

ValueList row_apply(Lowering *l, ValueList operands, Attrs more)
{
    return row_apply_with_list(l, operands, operands.count, more);
}

Node *first_of(ValueList outputs)
{
    return outputs.count ? outputs.at[0].real : NULL;
}

Node *both_taken(Graph *g, Node *a, Node *b)
{
    return a && b && a != b ? logical_and(g, a, b) : a ? a : b;
}

Node *inputs_taken(Lowering *l)
{
    Node *taken = NULL;
    for (int i = 0; i < l->node->input_count; i++)
        taken = both_taken(l->g, taken, l->in[i].taken);
    return taken;
}

Node *as_written(Graph *g, Lowering *l)
{
    (void)g;
    l->outputs = row_apply(l, row_operands(l), NO_ATTRS);
    return NULL;
}

Node *pass_on(Graph *g, Lowering *l)
{
    (void)g;
    for (int i = 0; i < graph_node_of(l)->data_inputs; i++)
        PUSH(l->scope, l->outputs, l->in[i]);
    return NULL;
}

Node *channels_last(Graph *g, Lowering *l)
{
    Node *x = lowering_input(l, 0);
    int last = x->shape.rank - 1;
    if (!node_channels_first(l) || last < 2)
        return as_written(g, l);
    ValueList operands = row_operands(l);
    require(l, operands.count && !l->in[0].imag, ERR_DTYPE_MISMATCH, "it needs real images");
    operands.at[0].real = move_axis(g, x, 1, last);
    Node *y = first_of(row_apply(l, operands, NO_ATTRS));
    return y ? move_axis(g, y, y->shape.rank - 1, 1) : NULL;
}

Node *with_length(Graph *g, Node *x, int length)
{
    IndexMap map = map_aligned(x->shape, x->shape);
    map.loop = shape_without(x->shape, AXIS(x->shape.rank - 1));
    shape_push(g, &map.loop, length);
    return view(g, x, &map);
}
