#include "engine/compile/kernels.h"

#include "engine/compile/emit.h"

/* For a skeleton that loops over items, each of which takes `passes` passes of an inner loop. */
static void finish_items(Shader *shader, int items, int passes, const char *skeleton)
{
    const Target *target = shader->target;
    int steps = MAX(target->steps / passes, 1);
    shader_define_parameter(shader, "ITEMS", items);
    shader_define_parameter(shader, "STEPS", steps);
    shader_finish(shader, target->group_size, CEIL_DIV(items, steps * target->group_size),
                  (const char *[]){skeleton, NULL});
}

static void write_map(Shader *shader)
{
    int items = CEIL_DIV(shader->group->members.at[0]->size, 4);
    Emitter *e = emit_begin(shader, "void compute(int item)");
    Lanes lanes = emit_item(e, emit_argument(e, "item", items));
    emit_results(e, &lanes);
    emit_end(e, NULL);
    finish_items(shader, items, 1, "map.comp");
}

/* Computes one piece of a CONCAT straight into its place. */
static void write_piece(Shader *shader)
{
    const Group *group = shader->group;
    const Node *whole = group->anchor, *piece = whole->in[group->piece];
    int outer = whole->shape.dim[0], items = CEIL_DIV(piece->size, 4);
    Emitter *e = emit_begin(shader, "void compute(int item)");
    Code *code = &e->code;
    Lanes from = emit_item(e, emit_argument(e, "item", items)), to;
    const Index *start = emit_offset(e, whole, (int64_t)group->begin * whole->shape.dim[2]);
    const char *size = shader_parameter(shader, NULL, piece->size);
    for (int lane = 0; lane < 4; lane++) {
        const Index *position = from.position[lane];
        to.position[lane] = index_add(code, start, 1, position);
        if (outer > 1) {
            const Index *row = index_divide(code, position, piece->size / outer).quotient;
            to.position[lane] =
                index_add(code, to.position[lane], (whole->size - piece->size) / outer, row);
        }
        to.guard[lane] = emit_below(e, position, size, piece->size);
        emit_bind(e, whole, to.position[lane], emit_value(e, piece, position));
    }
    emit_results(e, &to);
    emit_end(e, NULL);
    finish_items(shader, items, 1, "map.comp");
}

static void write_reduce(Shader *shader)
{
    enum { CHEAP_TERM = 40 };
    const Node *node = shader->group->anchor, *x = node->in[0];
    int length = x->shape.dim[1], items = CEIL_DIV(node->size, 4);
    /* Along the innermost axis, four terms at a time come in one load. */
    bool along_rows = x->shape.dim[2] == 1 && length % 4 == 0;
    int unroll = along_rows && fusion_cost(shader->fusion, node) <= CHEAP_TERM ? 4 : 1;

    Emitter *e = emit_begin(shader, "VECTOR accumulate(VECTOR total, int item, int term)");
    Lanes lanes = emit_item(e, emit_argument(e, "item", items));
    const Index *term = emit_argument(e, "term", length / unroll);
    const char *totals[] = {"total.x", "total.y", "total.z", "total.w"};
    for (int lane = 0; lane < MIN(node->size, 4); lane++) {
        const Index *kept[2];
        index_unravel(&e->code, lanes.position[lane], &node->shape, kept);
        for (int i = 0; i < unroll; i++) {
            const Index *point[] = {kept[0], index_affine(&e->code, unroll, term, i), kept[1]};
            const char *value = emit_value(e, x, index_ravel(&e->code, point, &x->shape));
            totals[lane] = emit_call(e, node->function, totals[lane], value);
        }
    }
    emit_end(e, emit_vector(e, node->dtype, totals));

    e = emit_begin(shader, "void finish(int item, VECTOR total)");
    lanes = emit_item(e, emit_argument(e, "item", items));
    for (int lane = 0; lane < 4; lane++)
        emit_bind(e, node, lanes.position[lane], scope_printf(e->scope, "total.%c", "xyzw"[lane]));
    emit_results(e, &lanes);
    emit_end(e, NULL);

    text_printf(
        &shader->definitions, "#define VECTOR %s\n#define IDENTITY %s\n", vector_type(node->dtype),
        emit_constant(e, NULL, node->dtype, function_identity(node->function, node->dtype)));
    shader_define_parameter(shader, "TERMS", length / unroll);
    shader->flops += (double)x->size * (1 + fusion_cost(shader->fusion, node));
    finish_items(shader, items, length / unroll, "reduce.comp");
}

Shader *kernel_write(Scope *scope, const Target *target, const Fusion *fusion, const Group *group)
{
    Shader *shader = shader_create(scope, target, fusion, group);
    for (int i = 0; i < group->members.count; i++) {
        const Node *member = group->members.at[i];
        if (member != group->anchor)
            shader->flops += (double)member->size * fusion_cost(fusion, member);
    }
    switch (group->anchor ? group->anchor->kind : NODE_MAP) {
    case NODE_CONCAT:
        write_piece(shader);
        break;
    case NODE_REDUCE:
        write_reduce(shader);
        break;
    case NODE_PRODUCT:
        product_kernel_write(shader);
        break;
    default:
        write_map(shader);
    }
    return shader;
}
