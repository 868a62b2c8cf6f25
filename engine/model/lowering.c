#include "engine/model/lowering.h"

ValueList lowering_call(Lowering *l, const char *op_name, const Value *in, int count, Attrs attrs)
{
    const Op *op = op_named(l->scope, op_name);
    bool variadic = op->inputs[0].flags & VARIADIC;
    LIST(Argument) arguments = {0};
    for (int i = 0; i < count; i++) {
        require(l, variadic || (i < MAX_INPUTS && op->inputs[i].name), ERR_INVALID_MODEL,
                "%s cannot take %d inputs", op_name, count);
        if (in[i].real)
            PUSH(l->scope, arguments, (Argument){.input = variadic ? 0 : i, .value = in[i]});
    }
    return op_call(l->g, l->host, &(NodeSpec){.op = op, .attrs = attrs}, arguments.at,
                   arguments.count);
}

Node *lowering_op(Lowering *l, const char *op, Node *const *in, int count, Attrs attrs)
{
    Value *values = NEW(l->scope, Value, count);
    for (int i = 0; i < count; i++)
        values[i].real = in[i];
    ValueList outputs = lowering_call(l, op, values, count, attrs);
    return outputs.count ? outputs.at[0].real : NULL;
}

AttrValue a_flag(bool value)
{
    return (AttrValue){VALUE_FLAG, .number = value};
}

AttrValue a_number(Number value)
{
    return (AttrValue){VALUE_NUMBER, .number = value};
}

AttrValue a_string(const char *value)
{
    return (AttrValue){VALUE_STRING, .string = value};
}

AttrValue a_list(Lowering *l, Shape sizes)
{
    double *numbers = NEW(l->scope, double, sizes.rank);
    for (int i = 0; i < sizes.rank; i++)
        numbers[i] = sizes.dim[i];
    return (AttrValue){VALUE_NUMBERS, sizes.rank, .numbers = numbers};
}

Node *lowering_input(Lowering *l, int i)
{
    require(l, i >= 0 && i < l->node->input_count && l->in[i].real, ERR_INVALID_MODEL,
            "an input is missing");
    return l->in[i].real;
}

void lowering_output(Lowering *l, Node *x)
{
    PUSH(l->scope, l->outputs, (Value){x, NULL});
}
