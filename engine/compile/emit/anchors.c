#include "engine/compile/emit/anchors.h"

const Index *place_piece(Emitter *e, const Index *position)
{
    const Group *group = e->shader->group;
    const Node *whole = group->anchor, *piece = whole->in[group->piece];
    e->code.place = whole;
    int outer = whole->shape.dim[0];
    const Index *to = index_add(
        &e->code, emit_offset(e, whole, (int64_t)group->begin * whole->shape.dim[2]), 1, position);
    if (outer > 1)
        to = index_add(&e->code, to, (whole->size - piece->size) / outer,
                       index_divide(&e->code, position, piece->size / outer).quotient);
    emit_bind(e, whole, to, emit_value(e, piece, position));
    return to;
}

const Index *term_of_line(Emitter *e, const Node *x, const Index *line, const Index *term)
{
    const Index *kept[2];
    e->code.place = &x->shape;
    index_unravel(&e->code, line, &SHAPE(x->shape.dim[0], x->shape.dim[2]), kept);
    return index_ravel(&e->code, (const Index *[]){kept[0], term, kept[1]}, &x->shape);
}

void reduce_unrolled(Emitter *e, const Node *node, const Index *line)
{
    const Node *x = node->in[0];
    Ref total = 0;
    for (int term = 0; term < x->shape.dim[1]; term++) {
        Ref value = emit_value(e, x, term_of_line(e, x, line, index_constant(&e->code, term)));
        total = total ? emit_call(e, node->function, node->dtype, total, value) : value;
    }
    emit_bind(e, node, line, total);
}

static void concat_unrolled(Emitter *e, const Node *whole)
{
    for (int outer = 0, to = 0; outer < whole->shape.dim[0]; outer++) {
        for (int piece = 0; piece < whole->inputs; piece++) {
            int length = whole->in[piece]->size / whole->shape.dim[0];
            for (int from = outer * length; from < (outer + 1) * length; from++)
                emit_bind(e, whole, index_constant(&e->code, to++),
                          emit_value(e, whole->in[piece], index_constant(&e->code, from)));
        }
    }
}

void write_unrolled(Shader *shader, const char *signature)
{
    Emitter *e = emit_begin(shader, signature);
    NodeList members = shader->group->members;
    for (Node **member = members.at; member < members.at + members.count; member++) {
        shader_cover(shader, *member);
        if ((*member)->kind == NODE_CONCAT)
            concat_unrolled(e, *member);
        for (int i = 0; i < (*member)->size; i++) {
            Lanes lanes = {{index_constant(&e->code, i)}};
            if ((*member)->kind == NODE_REDUCE)
                reduce_unrolled(e, *member, lanes.position[0]);
            emit_members(e, (NodeList){member, 1}, &lanes);
        }
    }
    emit_end(e, 0);
}

Ref scan_step(Emitter *e, const Node *node, const Index *position, const Index *term, Ref total)
{
    Ref a = emit_value(e, node->in[0], position), b = emit_value(e, node->in[1], position);
    Ref continues = emit_nonzero(e, index_value(&e->code, term));
    if (node->in[0]->dtype == DT_BOOL)
        continues = emit_both(e, continues, emit_nonzero(e, a));
    else
        total = emit_call(e, FN_multiply, node->dtype, a, total);
    return emit_choice(e, node->dtype, continues, emit_call(e, FN_add, node->dtype, total, b), b);
}

MergeItems merge_write_functions(Shader *shader)
{
    enum { LONGEST_STRETCH = 32 };
    const Node *node = shader->group->anchor, *x = node->in[0];
    for (int part = 0; part < 2; part++) {
        Emitter *e = emit_begin(shader, part ? "int place_at(int i)" : "int key_at(int i)");
        emit_end(e, emit_value(
                        e, x, index_affine(&e->code, 2, emit_argument(e, "i", x->size / 2), part)));
    }
    Emitter *e = emit_begin(shader, "void put(int i, int key, int place)");
    const Index *i = emit_argument(e, "i", node->size / 2);
    Lanes lanes = {{index_affine(&e->code, 2, i, 0), index_affine(&e->code, 2, i, 1)}};
    emit_bind(e, node, lanes.position[0], emit_given(e, "key", DT_INT32));
    emit_bind(e, node, lanes.position[1], emit_given(e, "place", DT_INT32));
    emit_results(e, &lanes);
    emit_end(e, 0);

    int run = node->run_length, merged = node->value.i, stretch = MIN(merged, LONGEST_STRETCH);
    int pairs = (int)CEIL_DIV(x->shape.dim[1], 2 * (int64_t)run),
        stretches = CEIL_DIV(merged, stretch);
    shader->layout =
        (Layout){SKELETON_MERGE, .merge = {x->size / 2, x->shape.dim[1], run, node->shape.dim[1],
                                           merged, pairs, stretch, stretches}};
    shader_define_parameter(shader, "LENGTH", x->shape.dim[1]);
    shader_define_parameter(shader, "RUN", run);
    shader_define_parameter(shader, "MERGED_LENGTH", node->shape.dim[1]);
    shader_define_parameter(shader, "MERGED_RUN", merged);
    shader_define_parameter(shader, "PAIRS", pairs);
    shader_define_parameter(shader, "STRETCH", stretch);
    shader_define_parameter(shader, "STRETCHES", stretches);

    return (MergeItems){x->shape.dim[0] * pairs * stretches, stretch};
}

void product_spread(Emitter *e, const Shape *loop, AxisClass role, const Index *position,
                    const Index **point)
{
    Shape shape = shape_without(*loop, ~role.axes);
    const Index *axes[MAX_AXES];
    e->code.place = &e->shader->group->anchor->shape.dim[role.axes ? __builtin_ctz(role.axes) : 0];
    index_unravel(&e->code, position, &shape, axes);
    for (int i = 0, next = 0; i < loop->rank; i++)
        if (role.axes & AXIS(i))
            point[i] = axes[next++];
}

const Index *product_enter_batch(Emitter *e, const Node *product, const ProductShape *shape,
                                 const Index **point)
{
    Shape both = SHAPE(product->shape.dim[0], (int)shape->batch.size);
    const Index *axes[2];
    e->code.place = product;
    index_unravel(&e->code, emit_argument(e, "batch", shape_size(&both)), &both, axes);
    product_spread(e, &product->map[0]->loop, shape->batch, axes[1], point);
    return axes[0];
}
