#include "engine/model/lowering.h"

#include <stdarg.h>
#include <stdio.h>

ValueList lowering_call(Lowering *l, const char *op_name, const Value *in, int count,
                        const char *attrs)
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
    const cJSON *parsed =
        *attrs ? json_parse(l->scope, scope_printf(l->scope, "{%s}", attrs)) : NULL;
    return op_call(l->g, l->host, op, arguments.at, arguments.count, parsed, NULL);
}

Node *lowering_op(Lowering *l, const char *op, Node *const *in, int count, const char *format, ...)
{
    char attrs[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(attrs, sizeof attrs, format, args);
    va_end(args);
    Value *values = NEW(l->scope, Value, count);
    for (int i = 0; i < count; i++)
        values[i].real = in[i];
    ValueList outputs = lowering_call(l, op, values, count, attrs);
    return outputs.count ? outputs.at[0].real : NULL;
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

Shape shape_from_json(Scope *scope, const cJSON *sizes, bool open)
{
    Shape shape = SCALAR;
    const cJSON *item;
    cJSON_ArrayForEach (item, sizes) {
        double size = cJSON_IsNumber(item) ? item->valuedouble : cJSON_IsNull(item) ? -1 : -2;
        if (shape.rank == MAX_RANK || size < -open || size > MAX_ELEMENTS || size != (int)size)
            scope_fail(scope, ERR_INVALID_MODEL, "a shape must be at most %d whole sizes",
                       MAX_RANK);
        shape.dim[shape.rank++] = (int)size;
    }
    return shape;
}
