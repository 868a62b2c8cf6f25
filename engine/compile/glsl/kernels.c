#include "engine/compile/glsl/kernels.h"

#include "engine/compile/passes/product.h"

#include <assert.h>

void finish_items(Shader *shader, int items, int passes, const char *skeleton)
{
    const Target *target = shader->target;
    if (target->native) {
        shader_finish(shader, 1, items, skeleton, "native/items.inc");
        return;
    }
    int steps = MAX(target->steps / passes, 1);
    shader_define_parameter(shader, "ITEMS", items);
    shader_define_parameter(shader, "STEPS", steps);
    shader_finish(shader, target->group_size, CEIL_DIV(items, steps * target->group_size), skeleton,
                  "items.comp");
}

static void write_map(Shader *shader)
{
    int items = CEIL_DIV(shader->group->members.at[0]->size, 4);
    Emitter *e = emit_begin(shader, "void compute(int item)");
    Lanes lanes = emit_item(e, emit_argument(e, "item", items));
    emit_results(e, &lanes);
    emit_end(e, NULL);
    finish_items(shader, items, 1, NULL);
}

const Index *place_piece(Emitter *e, const Index *position)
{
    const Group *group = e->shader->group;
    const Node *whole = group->anchor, *piece = whole->in[group->piece];
    int outer = whole->shape.dim[0];
    const Index *to = index_add(
        &e->code, emit_offset(e, whole, (int64_t)group->begin * whole->shape.dim[2]), 1, position);
    if (outer > 1)
        to = index_add(&e->code, to, (whole->size - piece->size) / outer,
                       index_divide(&e->code, position, piece->size / outer).quotient);
    emit_bind(e, whole, to, emit_value(e, piece, position));
    return to;
}

static void write_piece(Shader *shader)
{
    int size = shader->group->anchor->in[shader->group->piece]->size, items = CEIL_DIV(size, 4);
    Emitter *e = emit_begin(shader, "void compute(int item)");
    Lanes from = emit_item(e, emit_argument(e, "item", items)), to;
    const char *size_text = shader_parameter(shader, NULL, size);
    for (int lane = 0; lane < 4; lane++) {
        to.position[lane] = place_piece(e, from.position[lane]);
        to.guard[lane] = emit_below(e, from.position[lane], size_text, size);
    }
    emit_results(e, &to);
    emit_end(e, NULL);
    finish_items(shader, items, 1, NULL);
}

static const char *const ACCUMULATE = "VECTOR accumulate(VECTOR total, int item, int term)";

/* Completes a kernel on fold.glsl. Unless `stores`, accumulate() has stored the results. */
static void finish_fold(Shader *shader, int lines, int terms, Word start, bool stores)
{
    const Node *node = shader->group->anchor;
    Emitter *e = emit_begin(shader, "void finish(int item, VECTOR total)");
    Lanes lanes = emit_item(e, emit_argument(e, "item", CEIL_DIV(lines, 4)));
    for (int lane = 0; lane < 4; lane++)
        emit_bind(e, node, lanes.position[lane], scope_printf(e->scope, "total.%c", "xyzw"[lane]));
    if (stores)
        emit_results(e, &lanes);
    emit_end(e, NULL);

    text_printf(&shader->definitions, "#define VECTOR %s\n#define IDENTITY %s\n",
                vector_type(node->dtype), emit_constant(e, NULL, node->dtype, start));
    shader_define_parameter(shader, "TERMS", terms);

    finish_items(shader, CEIL_DIV(lines, 4), terms, "fold.glsl");
}

const Index *term_of_line(Emitter *e, const Node *x, const Index *line, const Index *term)
{
    const Index *kept[2];
    index_unravel(&e->code, line, &SHAPE(x->shape.dim[0], x->shape.dim[2]), kept);
    return index_ravel(&e->code, (const Index *[]){kept[0], term, kept[1]}, &x->shape);
}

static void write_reduce(Shader *shader)
{
    enum { CHEAP_TERM = 40 };
    const Node *node = shader->group->anchor, *x = node->in[0];
    int length = x->shape.dim[1];
    /* Along the innermost axis, four terms at a time come in one load. */
    bool along_rows = x->shape.dim[2] == 1 && length % 4 == 0;
    int unroll = along_rows && fusion_cost(shader->fusion, node) <= CHEAP_TERM ? 4 : 1;

    Emitter *e = emit_begin(shader, ACCUMULATE);
    Lanes lines = emit_item(e, emit_argument(e, "item", CEIL_DIV(node->size, 4)));
    const Index *term = emit_argument(e, "term", length / unroll);
    const char *totals[] = {"total.x", "total.y", "total.z", "total.w"};
    for (int lane = 0; lane < MIN(node->size, 4); lane++) {
        for (int i = 0; i < unroll; i++) {
            const Index *position =
                term_of_line(e, x, lines.position[lane], index_affine(&e->code, unroll, term, i));
            totals[lane] = emit_call(e, node->function, totals[lane], emit_value(e, x, position));
        }
    }
    emit_end(e, emit_vector(e, node->dtype, totals));
    finish_fold(shader, node->size, length / unroll, function_identity(node->function, node->dtype),
                true);
}

const char *scan_step(Emitter *e, const Node *node, const Index *position, const char *total)
{
    const char *a = emit_value(e, node->in[0], position), *b = emit_value(e, node->in[1], position);
    const char *continues = "term > 0";
    if (node->in[0]->dtype == DT_BOOL)
        continues = scope_printf(e->scope, "both(term > 0, %s != 0)", a);
    else
        total = emit_call(e, function_for(FN_multiply, node->dtype), a, total);
    return emit_choice(e, node->dtype, continues,
                       emit_call(e, function_for(FN_add, node->dtype), total, b), b);
}

/* A scan is a reduction that stores each step. */
static void write_scan(Shader *shader)
{
    const Node *node = shader->group->anchor, *b = node->in[1];
    int length = b->shape.dim[1], count = b->size / length;
    Emitter *e = emit_begin(shader, ACCUMULATE);
    Lanes lines = emit_item(e, emit_argument(e, "item", CEIL_DIV(count, 4))), steps = {0};
    const Index *term = emit_argument(e, "term", length);
    const char *totals[] = {"total.x", "total.y", "total.z", "total.w"};
    const char *line_count = shader_parameter(shader, NULL, count);
    for (int lane = 0; lane < MIN(count, 4); lane++) {
        steps.position[lane] = term_of_line(e, b, lines.position[lane], term);
        steps.guard[lane] = emit_below(e, lines.position[lane], line_count, count);
        totals[lane] = scan_step(e, node, steps.position[lane], totals[lane]);
        emit_bind(e, node, steps.position[lane], totals[lane]);
    }
    if (node->kind == NODE_SCAN)
        emit_results(e, &steps);
    emit_end(e, emit_vector(e, node->dtype, totals));
    finish_fold(shader, count, length, (Word){0}, node->kind == NODE_SCAN_END);
}

static void write_merge(Shader *shader)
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
    emit_bind(e, node, lanes.position[0], "key");
    emit_bind(e, node, lanes.position[1], "place");
    emit_results(e, &lanes);
    emit_end(e, NULL);

    int run = node->run_length, merged = node->value.i, stretch = MIN(merged, LONGEST_STRETCH);
    int pairs = (int)CEIL_DIV(x->shape.dim[1], 2 * (int64_t)run),
        stretches = CEIL_DIV(merged, stretch);
    shader_define_parameter(shader, "LENGTH", x->shape.dim[1]);
    shader_define_parameter(shader, "RUN", run);
    shader_define_parameter(shader, "MERGED_LENGTH", node->shape.dim[1]);
    shader_define_parameter(shader, "MERGED_RUN", merged);
    shader_define_parameter(shader, "PAIRS", pairs);
    shader_define_parameter(shader, "STRETCH", stretch);
    shader_define_parameter(shader, "STRETCHES", stretches);

    finish_items(shader, x->shape.dim[0] * pairs * stretches, stretch, "merge.glsl");
}

static double member_flops(const Fusion *fusion, const Node *member)
{
    switch (member->kind) {
    case NODE_CONCAT:
        return 0;
    case NODE_MERGE:
        return 8.0 * member->size;
    case NODE_STENCIL:
    case NODE_PRODUCT:
        return 2.0 * member->shape.dim[1] *
               (double)product_shape(member->map[0], member->map[1], member->kept_axes).depth.size;
    case NODE_REDUCE:
    case NODE_SCAN:
    case NODE_SCAN_END:
        return (double)member->in[0]->size * (1 + fusion_cost(fusion, member));
    default:
        return (double)member->size * fusion_cost(fusion, member);
    }
}

Shader *kernel_write(Scope *scope, const Target *target, const Fusion *fusion, const Group *group)
{
    static const struct {
        const char *kind;
        void (*glsl)(Shader *), (*native)(Shader *);
    } writers[] = {
        [NODE_MAP] = {"map", write_map, native_kernel_write},
        [NODE_CONCAT] = {"concat", write_piece, native_kernel_write},
        [NODE_REDUCE] = {"reduce", write_reduce, native_kernel_write},
        [NODE_SCAN] = {"scan", write_scan, native_kernel_write},
        [NODE_SCAN_END] = {"scan", write_scan, native_kernel_write},
        [NODE_MERGE] = {"sort", write_merge, write_merge},
        [NODE_STENCIL] = {"stencil", stencil_kernel_write, stencil_kernel_write},
        [NODE_PRODUCT] = {"product", product_kernel_write, native_product_write},
    };
    Shader *shader = shader_create(scope, target, fusion, group);
    NodeKind kind = group->anchor ? group->anchor->kind : NODE_MAP;
    if (group->anchor)
        shader_cover(shader, group->anchor);
    void (*write)(Shader *) = target->native ? writers[kind].native : writers[kind].glsl;
    assert(write && "legalising leaves no other anchor");
    (group->phases.count ? rows_kernel_write : write)(shader);
    shader->kind = group->phases.count > 1 ? "rows" : writers[kind].kind;
    for (int i = 0; i < group->members.count; i++)
        shader->flops += member_flops(fusion, group->members.at[i]);
    return shader;
}
