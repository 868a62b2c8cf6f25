/* Kernels in GLSL. Each kind of group has a skeleton in shaders/, and this writes the routines
 * that the skeleton calls. An invocation works on four elements at a time. */
#include "engine/compile/glsl/kernels.h"

#include "engine/compile/emit/anchors.h"
#include "engine/compile/emit/stencil.h"
#include "engine/compile/emit/transform.h"
#include "engine/compile/glsl/product.h"
#include "engine/compile/glsl/rows.h"

/* Completes a kernel on items.comp. Each item takes `passes` passes of the loop in the skeleton, if
 * there is one. */
static void finish_items(Shader *shader, int items, int passes, const char *skeleton)
{
    const Target *target = shader->target;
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
    emit_end(e, 0);
    finish_items(shader, items, 1, "");
}

static void write_tiny(Shader *shader)
{
    write_unrolled(shader, "void compute(int item)");
    finish_items(shader, 1, 1, "");
}

static void write_piece(Shader *shader)
{
    int size = shader->group->anchor->in[shader->group->piece]->size, items = CEIL_DIV(size, 4);
    Emitter *e = emit_begin(shader, "void compute(int item)");
    Lanes from = emit_item(e, emit_argument(e, "item", items)), to;
    Ref limit = emit_parameter(e, NULL, size);
    for (int lane = 0; lane < 4; lane++) {
        to.position[lane] = place_piece(e, from.position[lane]);
        to.guard[lane] = emit_lane_below(e, from.position[lane], limit, size);
    }
    emit_results(e, &to);
    emit_end(e, 0);
    finish_items(shader, items, 1, "");
}

static const char *const ACCUMULATE = "VECTOR accumulate(VECTOR total, int item, int term)";

/* Completes a kernel on fold.glsl. Unless `stores`, accumulate() has stored the results. */
static void finish_fold(Shader *shader, int lines, int terms, Scalar start, bool stores)
{
    const Node *node = shader->group->anchor;
    Emitter *e = emit_begin(shader, "void finish(int item, VECTOR total)");
    Lanes lanes = emit_item(e, emit_argument(e, "item", CEIL_DIV(lines, 4)));
    for (int lane = 0; lane < 4; lane++)
        emit_bind(e, node, lanes.position[lane],
                  emit_lane(e, emit_given(e, "total", node->dtype), lane));
    if (stores)
        emit_results(e, &lanes);
    emit_end(e, 0);

    text_printf(&shader->macros, "#define VECTOR %s\n#define IDENTITY %s\n",
                vector_type(node->dtype), shader_constant(shader, node->dtype, start));
    shader_define_parameter(shader, "TERMS", terms);

    finish_items(shader, CEIL_DIV(lines, 4), terms, "fold.glsl");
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
    Ref totals[4];
    emit_given_lanes(e, "total", totals);
    for (int lane = 0; lane < MIN(node->size, 4); lane++) {
        for (int i = 0; i < unroll; i++) {
            const Index *position =
                term_of_line(e, x, lines.position[lane], index_affine(&e->code, unroll, term, i));
            totals[lane] =
                emit_call(e, node->function, node->dtype, totals[lane], emit_value(e, x, position));
        }
    }
    emit_end(e, emit_vector(e, node->dtype, totals));
    finish_fold(shader, node->size, length / unroll, function_identity(node->function, node->dtype),
                true);
}

/* A scan is a reduction that stores each step. */
static void write_scan(Shader *shader)
{
    const Node *node = shader->group->anchor, *b = node->in[1];
    int length = b->shape.dim[1], count = b->size / length;
    Emitter *e = emit_begin(shader, ACCUMULATE);
    Lanes lines = emit_item(e, emit_argument(e, "item", CEIL_DIV(count, 4))), steps = {0};
    const Index *term = emit_argument(e, "term", length);
    Ref totals[4];
    emit_given_lanes(e, "total", totals);
    Ref line_count = emit_parameter(e, NULL, count);
    for (int lane = 0; lane < MIN(count, 4); lane++) {
        steps.position[lane] = term_of_line(e, b, lines.position[lane], term);
        steps.guard[lane] = emit_lane_below(e, lines.position[lane], line_count, count);
        totals[lane] = scan_step(e, node, steps.position[lane], term, totals[lane]);
        emit_bind(e, node, steps.position[lane], totals[lane]);
    }
    if (node->kind == NODE_SCAN)
        emit_results(e, &steps);
    emit_end(e, emit_vector(e, node->dtype, totals));
    finish_fold(shader, count, length, (Scalar){0}, node->kind == NODE_SCAN_END);
}

static void write_merge(Shader *shader)
{
    MergeItems items = merge_write_functions(shader);
    finish_items(shader, items.count, items.length, "merge.glsl");
}

static void write_stencil(Shader *shader)
{
    Stencil s = stencil_create(shader);
    int vectors = s.kept.dim[s.kept.rank - 1] / 4, tiles = (int)shape_size(&s.tiles);
    Emitter *e = emit_begin(shader, "void compute(int item)");
    Division item =
        index_divide(&e->code, emit_argument(e, "item", tiles * (int64_t)vectors), vectors);
    stencil_write_tile(&s, e, item.quotient, index_affine(&e->code, 4, item.rest, 0), 4);
    finish_items(shader, tiles * vectors, (int)shape_size(&s.tile), "");
}

static void write_transform(Shader *shader)
{
    enum { PASSES = 16 }; /* that a tile is as much work as */
    const Node *node = shader->group->anchor;
    int vectors = transform_channels(node) / 4, items = transform_tiles(node) * vectors;
    Emitter *e = emit_begin(shader, "void compute(int item)");
    Division item = index_divide(&e->code, emit_argument(e, "item", items), vectors);
    transform_write_tile(e, item.quotient, index_affine(&e->code, 4, item.rest, 0), 4);
    finish_items(shader, items, PASSES, "");
}

void glsl_kernel_write(Shader *shader)
{
    static void (*const writers[])(Shader *) = {
        [NODE_MAP] = write_map,
        [NODE_CONCAT] = write_piece,
        [NODE_REDUCE] = write_reduce,
        [NODE_SCAN] = write_scan,
        [NODE_SCAN_END] = write_scan,
        [NODE_MERGE] = write_merge,
        [NODE_STENCIL] = write_stencil,
        [NODE_PRODUCT] = glsl_product_write,
        [NODE_TRANSFORM] = write_transform,
    };
    const Group *group = shader->group;
    (group->unrolled       ? write_tiny
     : group->phases.count ? glsl_rows_write
                           : writers[group_kind(group)])(shader);
}
