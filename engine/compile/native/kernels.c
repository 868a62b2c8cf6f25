/* Kernels for the host. The routines handle one element, and the C compiler vectorises the
 * skeleton's loop over `lane`. It can if addresses are linear in the lane, so the elements are cut
 * into the longest runs for which they are. */
#include "engine/compile/native/kernels.h"

#include "engine/compile/emit/anchors.h"
#include "engine/compile/emit/stencil.h"
#include "engine/compile/emit/transform.h"
#include "engine/compile/native/product.h"

enum {
    SHORTEST_RUN = 4, /* below it, dividing in each lane costs less than short loops do */
    LONGEST_STRETCH = 2048,
    FOLDED_STRETCH = 256, /* totals that stay in the first cache */
    UNROLLED_TERMS = 27,
    UNROLLED_COST = 400,
};

typedef struct {
    Shader *shader;
    int size, run;
    int divisor; /* the least by which some lane was divided */
} Sweep;

static const Index *enter(Emitter *e, const Sweep *loop)
{
    e->code.lane = emit_argument(e, "lane", loop->run);
    return index_add(&e->code, e->code.lane, loop->run,
                     emit_argument(e, "row", loop->size / loop->run));
}

static void leave(Emitter *e, Sweep *loop, Ref result)
{
    if (e->code.lane_divisor)
        loop->divisor =
            loop->divisor ? MIN(loop->divisor, e->code.lane_divisor) : e->code.lane_divisor;
    emit_end(e, result);
}

static void store(Emitter *e, const Index *position)
{
    emit_results(e, &(Lanes){{position}});
}

/* A short reduction, such as a pool's window, is written out as one expression. */
static void write_compute(Sweep *loop)
{
    Emitter *e = emit_begin(loop->shader, "void compute(int row, int lane)");
    const Index *position = enter(e, loop);
    const Node *anchor = loop->shader->group->anchor;
    if (anchor && anchor->kind == NODE_CONCAT) {
        position = place_piece(e, position);
    } else if (anchor) {
        reduce_unrolled(e, anchor, position);
    }
    store(e, position);
    leave(e, loop, 0);
}

static void write_fold(Sweep *loop)
{
    const Node *node = loop->shader->group->anchor, *x = node->in[0];
    Emitter *e =
        emit_begin(loop->shader, "SCALAR accumulate(SCALAR total, int row, int lane, int term)");
    const Index *line = enter(e, loop), *term = emit_argument(e, "term", x->shape.dim[1]),
                *position = term_of_line(e, x, line, term);
    Ref total = emit_given(e, "total", node->dtype);
    total = node->kind == NODE_REDUCE
                ? emit_call(e, node->function, node->dtype, total, emit_value(e, x, position))
                : scan_step(e, node, position, term, total);
    if (node->kind == NODE_SCAN) {
        emit_bind(e, node, position, total);
        store(e, position);
    }
    leave(e, loop, total);

    e = emit_begin(loop->shader, "void finish(int row, int lane, SCALAR total)");
    line = enter(e, loop);
    emit_bind(e, node, line, emit_given(e, "total", node->dtype));
    if (node->kind != NODE_SCAN)
        store(e, line);
    leave(e, loop, 0);
}

/* Finds the longest run in which no address needs a division of the lane, by writing the functions
 * for ever shorter ones. */
static int longest_run(const Shader *shader, int size, void (*write)(Sweep *))
{
    for (int run = size;;) {
        Sweep trial = {shader_for_trial(shader), size, run, 0};
        write(&trial);
        int shorter = trial.divisor ? greatest_common_divisor(run, trial.divisor) : run;
        if (shorter == run)
            return run;
        run = shorter;
    }
}

/* With `open`, the length of a run is a parameter, so one kernel serves every length. */
static void finish_stretches(Shader *shader, int rows, int run, int stretch, bool open,
                             const char *skeleton)
{
    open |= shader->listing.any_size;
    stretch = open ? stretch : MIN(stretch, run);
    (open ? shader_define_parameter : shader_define)(shader, "RUN", run);
    (open ? shader_define_parameter : shader_define)(shader, "STRETCHES", CEIL_DIV(run, stretch));
    shader_define(shader, "STRETCH", stretch);
    shader->layout.sweep.run = run;
    shader->layout.sweep.stretch = stretch;
    shader_finish(shader, 1, (int64_t)rows * CEIL_DIV(run, stretch), "", skeleton);
}

/* One long row is the usual elementwise kernel, which then serves every size. */
static void finish_rows(Shader *shader, int rows, int run)
{
    int lanes = shader->target->vector_lanes;
    while (!shader->listing.any_size && lanes > run)
        lanes /= 2;
    shader_define(shader, "LANES",
                  rows > 1 && (shader->listing.any_size || run % lanes) ? lanes : 0);
    finish_stretches(shader, rows, run, LONGEST_STRETCH, rows == 1, "native/map.inc");
}

static void define_start(Shader *shader, const Node *node, bool along_rows)
{
    Scalar identity =
        node->kind == NODE_REDUCE ? function_identity(node->function, node->dtype) : (Scalar){0};
    shader->layout =
        (Layout){along_rows ? SKELETON_ROW : SKELETON_FOLD, kernel_dtype(node->dtype),
                 .sweep = {.terms = node->in[0]->shape.dim[1], node->function, identity}};
    Scope *scope = shader->scope;
    text_printf(&shader->macros, "#define SCALAR %s\n#define IDENTITY %s\n",
                scalar_type(node->dtype),
                text_from_words(scope, node->dtype, scope_printf(scope, "%d", identity.i),
                                scope_printf(scope, "%d", identity.upper)));
}

static void write_rows(Shader *shader)
{
    const Node *node = shader->group->anchor, *x = node->in[0];
    int length = x->shape.dim[1], lanes = shader->target->vector_lanes;
    bool any_size = shader->listing.any_size;
    while (!any_size && lanes > length && lanes > 2)
        lanes /= 2;
    Emitter *e = emit_begin(shader, "SCALAR term_at(int line, int term)");
    const Index *line = emit_argument(e, "line", node->size);
    const Index *term = emit_argument(e, "term", length);
    e->code.lane = any_size ? term : NULL;
    emit_end(e, emit_value(e, x, term_of_line(e, x, line, term)));
    e = emit_begin(shader, "SCALAR combine(SCALAR a, SCALAR b)");
    Ref a = emit_given(e, "a", node->dtype), b = emit_given(e, "b", node->dtype);
    emit_end(e, emit_call(e, node->function, node->dtype, a, b));
    e = emit_begin(shader, "void finish(int line, SCALAR total)");
    line = emit_argument(e, "line", node->size);
    emit_bind(e, node, line, emit_given(e, "total", node->dtype));
    store(e, line);
    emit_end(e, 0);

    define_start(shader, node, true);
    shader_define(shader, "LANES", lanes);
    shader_define(shader, "WIDTH",
                  length >= (any_size ? LONGEST_STRETCH : 16 * lanes) ? 4 * lanes : lanes);
    text_printf(&shader->macros, "#define PICK pick%s%s\n", node->dtype == DT_FLOAT32 ? "" : "_",
                node->dtype == DT_FLOAT32 ? "" : scalar_type(node->dtype));
    (node->size > 1 ? shader_define_size : shader_define_parameter)(shader, "TERMS", length);
    shader_finish(shader, 1, node->size, "", "native/row.inc");
}

static void write_loop(Shader *shader)
{
    const Group *group = shader->group;
    const Node *anchor = group->anchor;
    const int *size = anchor ? anchor->in[0]->shape.dim : NULL;
    bool reduces = anchor && anchor->kind == NODE_REDUCE;
    bool unrolled = reduces && !shader->listing.any_size &&
                    size[1] <= (size[2] > 1 ? UNROLLED_TERMS : SHORTEST_RUN) &&
                    size[1] * fusion_cost(shader->fusion, anchor) <= UNROLLED_COST;
    if (!anchor || anchor->kind == NODE_CONCAT || unrolled) {
        int count =
            anchor && !reduces ? anchor->in[group->piece]->size : group->members.at[0]->size;
        int run = longest_run(shader, count, write_compute);
        run = run < SHORTEST_RUN && !reduces ? count : run;
        write_compute(&(Sweep){shader, count, run, 0});
        finish_rows(shader, count / run, run);
    } else if (reduces && size[2] == 1) {
        write_rows(shader);
    } else {
        int lines = size[0] * size[2];
        define_start(shader, anchor, false);
        shader_define_parameter(shader, "TERMS", size[1]);
        int run = longest_run(shader, lines, write_fold);
        write_fold(&(Sweep){shader, lines, run, 0});
        finish_stretches(shader, lines / run, run, size[2] > 1 ? FOLDED_STRETCH : SHORTEST_RUN,
                         false, "native/fold.inc");
    }
}

static void write_stencil(Shader *shader)
{
    Stencil s = stencil_create(shader);
    int width = s.kept.dim[s.kept.rank - 1], tiles = (int)shape_size(&s.tiles);
    Emitter *e = emit_begin(shader, "void compute(int row, int lane)");
    const Index *tile = emit_argument(e, "row", tiles), *lane = emit_argument(e, "lane", width);
    e->code.lane = shader->listing.any_size ? lane : NULL;
    stencil_write_tile(&s, e, tile, lane, 1);
    finish_rows(shader, tiles, width);
}

static void write_transform(Shader *shader)
{
    const Node *node = shader->group->anchor;
    int width = transform_channels(node), tiles = transform_tiles(node);
    Emitter *e = emit_begin(shader, "void compute(int row, int lane)");
    const Index *tile = emit_argument(e, "row", tiles), *lane = emit_argument(e, "lane", width);
    e->code.lane = shader->listing.any_size ? lane : NULL;
    transform_write_tile(e, tile, lane, 1);
    finish_rows(shader, tiles, width);
}

void native_kernel_write(Shader *shader)
{
    if (shader->group->unrolled) {
        write_unrolled(shader, "void compute(int row, int lane)");
        shader_define(shader, "LANES", 0);
        finish_stretches(shader, 1, 1, 1, false, "native/map.inc");
        return;
    }
    switch (group_kind(shader->group)) {
    case NODE_PRODUCT:
        native_product_write(shader);
        break;
    case NODE_STENCIL:
        write_stencil(shader);
        break;
    case NODE_TRANSFORM:
        write_transform(shader);
        break;
    case NODE_MERGE:
        shader_finish(shader, 1, merge_write_functions(shader).count, "merge.glsl",
                      "native/items.inc");
        break;
    default:
        write_loop(shader);
    }
}
