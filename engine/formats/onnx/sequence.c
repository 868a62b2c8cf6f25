/* ONNX's sequences and optional values. They exist only while a model is lowered: a sequence is a
 * list of nodes, so its length and the places in it must be known. */
#include "engine/formats/onnx/call.h"

static NodeList given(const OnnxCall *c)
{
    return *c->l->in[0].items;
}

static Node *output_sequence(Graph *g, OnnxCall *c, NodeList items)
{
    return onnx_output_value(c, onnx_sequence(g, scope_copy(c->scope, &items, sizeof items)));
}

/* From 0 to `last`, which is also the default. Negative ones count from the end. */
static int place_in(OnnxCall *c, int input, int last)
{
    int count = given(c).count;
    Number place = onnx_scalar(c, input, last);
    require(c, place >= -count && place <= last && last >= 0, ERR_SHAPE_MISMATCH,
            "position %.0Lf does not exist in a sequence of %d", place, count);
    return (int)place + ((int)place < 0 ? count : 0);
}

static Node *construct(Graph *g, OnnxCall *c)
{
    return output_sequence(g, c, (NodeList){c->x, c->count, c->count});
}

static Node *insert(Graph *g, OnnxCall *c)
{
    NodeList old = given(c),
             items = {NEW(c->scope, Node *, old.count + 1), old.count + 1, old.count + 1};
    require(c, !old.count || old.at[0]->dtype == c->x[1]->dtype, ERR_DTYPE_MISMATCH,
            "a sequence of %s cannot take %s", dtype_name(old.at[0]->dtype),
            dtype_name(c->x[1]->dtype));
    int place = place_in(c, 2, old.count);
    for (int i = 0; i < items.count; i++)
        items.at[i] = i == place ? c->x[1] : old.at[i - (i > place)];
    return output_sequence(g, c, items);
}

static Node *erase(Graph *g, OnnxCall *c)
{
    NodeList old = given(c), items = {0};
    int place = place_in(c, 1, old.count - 1);
    for (int i = 0; i < old.count; i++)
        if (i != place)
            PUSH(c->scope, items, old.at[i]);
    return output_sequence(g, c, items);
}

static Node *item_at(Graph *g, OnnxCall *c)
{
    (void)g;
    return given(c).at[place_in(c, 1, given(c).count - 1)];
}

static Node *length_of(Graph *g, OnnxCall *c)
{
    return fill(g, DT_INT64, SCALAR, given(c).count);
}

/* The sizes are a list, or one for all pieces but the last, which has what is left. */
static Node *split(Graph *g, OnnxCall *c)
{
    Node *x = c->x[0];
    int axis = onnx_axis(c, onnx_int(c, "axis", 0), x->shape.rank), length = x->shape.dim[axis],
        begin = 0;
    Numbers sizes = onnx_list(c, 1, NULL);
    int each = c->x[1] && c->x[1]->shape.rank ? 0 : onnx_size(c, onnx_scalar(c, 1, 1), 1);
    Axes dropped = c->x[1] || onnx_int(c, "keepdims", 1) ? 0 : AXIS(axis);
    NodeList items = {0};
    while (each ? begin < length : items.count < sizes.count) {
        int size = each ? MIN(each, length - begin) : onnx_size(c, sizes.at[items.count], 0);
        require(c, size <= length - begin, ERR_SHAPE_MISMATCH, "the pieces add up to more than %d",
                length);
        PUSH(c->scope, items, squeeze(g, slice_axis(g, x, axis, begin, size), dropped));
        begin += size;
    }
    require(c, begin == length, ERR_SHAPE_MISMATCH, "the pieces add up to less than %d", length);
    return output_sequence(g, c, items);
}

static Node *join(Graph *g, OnnxCall *c)
{
    NodeList items = given(c);
    require(c, items.count, ERR_SHAPE_MISMATCH, "the sequence is empty");
    bool stacks = onnx_int(c, "new_axis", 0);
    int axis = onnx_axis(c, onnx_int(c, "axis", 0), items.at[0]->shape.rank + stacks);
    return stacks ? lowering_op(c->l, "Pack", items.at, items.count, WITH({"axis", a_number(axis)}))
                  : concat(g, items.at, items.count, axis);
}

static bool holds_element(const OnnxCall *c)
{
    return c->count && c->l->in[0].real && c->l->in[0].items != &ONNX_NOTHING;
}

static Node *optional(Graph *g, OnnxCall *c)
{
    return onnx_output_value(c, holds_element(c) ? c->l->in[0] : onnx_sequence(g, &ONNX_NOTHING));
}

static Node *has_element(Graph *g, OnnxCall *c)
{
    return fill(g, DT_BOOL, SCALAR, holds_element(c));
}

static Node *get_element(Graph *g, OnnxCall *c)
{
    (void)g;
    require(c, holds_element(c), ERR_INVALID_MODEL, "the optional value is empty");
    return onnx_output_value(c, c->l->in[0]);
}

// clang-format off
const OnnxOp ONNX_SEQUENCE[] = {
    {"SequenceEmpty", construct, "", "dtype"},
    {"SequenceConstruct", construct, "A*"},
    {"SequenceInsert", insert, "sa?k"},
    {"SequenceErase", erase, "s?k"},
    {"SequenceAt", item_at, "sk"},
    {"SequenceLength", length_of, "s"},
    {"SplitToSequence", split, "A?k", "axis keepdims"},
    {"ConcatFromSequence", join, "s", "axis new_axis"},
    {"Optional", optional, "?v", "type"},
    {"OptionalHasElement", has_element, "?v"},
    {"OptionalGetElement", get_element, "v"},
    {0},
};
// clang-format on
