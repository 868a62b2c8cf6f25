#include "engine/ops/op.h"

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
    require(c, !value.imag || value.real->dtype == DT_FLOAT32, ERR_DTYPE_MISMATCH,
            "%s gives complex64, which cannot hold float64; Cast to float32 first", c->op->name);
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
