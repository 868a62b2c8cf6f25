/* A contraction as a register-tiled product in C: y[row, column] is the sum over the depth of
 * a[row, k] * b[k, column]. The loops are in shaders/native/product.inc. This file chooses their
 * sizes, and writes the three functions through which they reach the tensors.
 *
 * Take a [100, 256] times b [256, 70], with vectors of 8 lanes and a tile of 4 rows by 3 vectors:
 *
 *     b is packed, by legalising, as [3 panels, 256, 24]       the last panel ends in 2 zeros
 *     a tile is 4 x 24 results, held in 12 registers while k runs from 0 to 255
 *     at each k it loads 3 vectors of b and 4 numbers of a, for 12 multiply-adds
 *     an item is 4 rows across a block of panels               25 items, which threads share out
 *
 *     a_at()          an element of a, through its index map, so a convolution copies no windows
 *     panel_start()   where a panel lies in the packed b
 *     finish()        applies the fused bias and activation to one sum, and stores it
 *
 * The depth is walked in runs within which a's address is linear, such as one row of a window with
 * its channels. Where a's strides are far or it needs bounds checks, each item copies its rows. */
#include "engine/compile/native/product.h"

#include "engine/compile/balanced.h"
#include "engine/compile/emit/anchors.h"

#include <stdlib.h>

enum {
    BLOCK_BYTES = 128 << 10, /* of b, which should stay in the second cache */
    FAR_STRIDE = 128,
    ALIASING_STRIDE = 1024, /* rows this many elements apart fall on the same cache sets */
};

typedef struct {
    Shader *shader;
    const Node *node;
    const Shape *loop;
    ProductShape shape;
    int width, panels, part_depth, b_slot;
} Product;

/* The loop with each axis of a class folded into the next, where a step along it goes as far in
 * memory as that whole axis does. The columns of a window and its channels then make one run. */
static Shape fold_axes(const IndexMap *map, AxisClass role)
{
    Shape loop = map->loop;
    for (int i = 0, outer = -1; i < loop.rank && map_in_range(map); i++) {
        if (!(role.axes & AXIS(i)) || loop.dim[i] == 1)
            continue;
        if (outer >= 0 && map_stride(map, outer) == map_stride(map, i) * loop.dim[i]) {
            loop.dim[i] *= loop.dim[outer];
            loop.dim[outer] = 1;
        }
        outer = i;
    }
    return loop;
}

/* Sets the point of a that a routine's arguments name. */
static void enter_a(const Product *p, Emitter *e, int run, const Index *lane, const Index **point)
{
    Code *code = &e->code;
    const Index *k =
        index_add(code, lane, p->part_depth, product_enter_batch(e, p->node, &p->shape, point));
    if (run < p->part_depth)
        k = index_add(code, k, run, emit_argument(e, "run", p->part_depth / run));
    Shape folded = fold_axes(p->node->map[0], p->shape.depth);
    product_spread(e, &folded, p->shape.depth, k, point);
    Shape rows = fold_axes(p->node->map[0], p->shape.rows);
    product_spread(e, code->listing->any_size ? &rows : p->loop, p->shape.rows,
                   emit_argument(e, "row", p->shape.rows.size), point);
}

/* Returns the least divisor of the lane, or 0. */
static int write_a(const Product *p, Shader *shader, int run)
{
    Emitter *e = emit_begin(shader, "SCALAR a_at(int batch, int row, int run, int lane)");
    const Index *point[MAX_AXES];
    enter_a(p, e, run, e->code.lane = emit_argument(e, "lane", run), point);
    emit_end(e, emit_mapped(e, p->node->in[0], p->node->map[0], point, (Scalar){0}, p->node));
    return e->code.lane_divisor;
}

static const Node *stored_a(const Product *p)
{
    return storage_of(p->node->in[0]);
}

/* Returns a's binding number. */
static int write_a_start(const Product *p, int run)
{
    Emitter *e = emit_begin(p->shader, "int a_start(int batch, int row, int run)");
    const IndexMap *map = p->node->map[0];
    const Index *point[MAX_AXES], *axes[MAX_AXES];
    enter_a(p, e, run, index_constant(&e->code, 0), point);
    for (int j = 0; j < map->source.rank; j++)
        axes[j] = emit_source_index(e, map, j, point, map->offset[j]);
    emit_end(e, index_value(&e->code, index_ravel(&e->code, axes, &map->source)));
    return shader_operand(p->shader, stored_a(p), false, false);
}

static void write_panel_start(Product *p)
{
    Emitter *e = emit_begin(p->shader, "int panel_start(int batch, int panel)");
    const Node *packed = p->node->in[1];
    Shape both = SHAPE(p->node->shape.dim[0], packed->shape.dim[0]);
    const Index *axes[2];
    index_unravel(&e->code, emit_argument(e, "batch", shape_size(&both)), &both, axes);
    const Index *point[] = {axes[1], emit_argument(e, "panel", p->panels),
                            index_affine(&e->code, p->part_depth, axes[0], 0),
                            index_constant(&e->code, 0)};
    emit_end(e, index_value(&e->code, index_ravel(&e->code, point, &packed->shape)));
    p->b_slot = shader_operand(p->shader, packed, false, false);
    shader_define(p->shader, "B_SLOT", p->b_slot);
}

static void write_finish(const Product *p)
{
    Emitter *e =
        emit_begin(p->shader, "void finish(int batch, int row, int panel, int lane, SCALAR sum)");
    Code *code = &e->code;
    Shape kept = shape_without(*p->loop, p->shape.depth.axes);
    const Index *point[MAX_AXES], *part = product_enter_batch(e, p->node, &p->shape, point);
    IndexMap result = map_aligned(kept, kept);
    Shape rows = fold_axes(&result, p->shape.rows);
    product_spread(e, code->listing->any_size ? &rows : p->loop, p->shape.rows,
                   emit_argument(e, "row", p->shape.rows.size), point);
    code->lane = emit_argument(e, "lane", p->width);
    const Index *column =
        index_add(code, code->lane, p->width, emit_argument(e, "panel", p->panels));
    if (p->shape.columns.size % p->width || code->listing->any_size)
        column = code->lane = emit_named(e, column, p->shape.columns.size);
    product_spread(e, p->loop, p->shape.columns, column, point);
    Lanes lanes = {{index_add(code, index_ravel(code, point, &kept), shape_size(&kept), part)}};
    emit_bind(e, p->node, lanes.position[0], emit_given(e, "sum", p->node->dtype));
    emit_results(e, &lanes);
    emit_end(e, 0);
}

/* The longest run along the depth in which a's address is linear. */
static int longest_run(const Product *p, bool *linear)
{
    Shape folded = fold_axes(p->node->map[0], p->shape.depth);
    *linear = shape_span(&folded, p->node->kept_axes, folded.rank - 1) == 1;
    if (*linear && fusion_is_root(p->shader->fusion, stored_a(p)) && map_in_range(p->node->map[0]))
        return p->part_depth;
    for (int run = p->part_depth;;) {
        int divisor = write_a(p, shader_for_trial(p->shader), run);
        int shorter = divisor ? greatest_common_divisor(greatest_common_divisor(run, divisor),
                                                        p->shape.depth.size)
                              : run;
        *linear = !divisor;
        if (shorter == run)
            return run;
        run = shorter;
    }
}

/* Whether a tile can read a where it lies. Far strides along the depth waste the cache, which is
 * worth a copy if several panels will read it. */
static bool reads_a_in_place(const Product *p)
{
    const IndexMap *map = p->node->map[0];
    int64_t stride = llabs(map_stride(map, p->loop->rank - 1));
    return fusion_is_root(p->shader->fusion, stored_a(p)) && map_in_range(map) &&
           (stride < FAR_STRIDE || p->panels == 1);
}

/* Whether a's rows lie side by side in memory, and its depth does not. */
static bool is_transposed(const Product *p)
{
    const IndexMap *map = p->node->map[0];
    bool rows_adjoin = false;
    for (int i = 0; i < p->loop->rank; i++)
        rows_adjoin |= (p->shape.rows.axes & AXIS(i)) && map_stride(map, i) == 1;
    return rows_adjoin && llabs(map_stride(map, p->loop->rank - 1)) > 1;
}

static bool lies_in_runs(const Product *p)
{
    return reads_a_in_place(p) && map_stride(p->node->map[0], p->loop->rank - 1) == 1;
}

/* Its loops are built into the program, so the kernel has only the routines. */
static void write_paired(Product p)
{
    Shader *shader = p.shader;
    int rows = (int)p.shape.rows.size, columns = (int)p.shape.columns.size;
    p.width = p.node->value.i;
    p.panels = CEIL_DIV(columns, p.width);
    p.part_depth = (int)p.shape.depth.size;
    bool linear;
    int run = longest_run(&p, &linear);
    write_a(&p, shader, run);
    write_finish(&p);
    int a_slot = linear && lies_in_runs(&p) ? write_a_start(&p, run) : -1;
    shader->layout =
        (Layout){SKELETON_PAIRED, DT_FLOAT32,
                 .product = {(int)p.shape.batch.size, rows, columns, p.part_depth, p.part_depth,
                             run, .width = p.width, p.panels, .a_slot = a_slot,
                             shader_operand(shader, p.node->in[1], false, false)}};
    text_add(&shader->macros, "#define SCALAR float\n");
    shader_define(shader, "WIDTH", p.width);
    shader_define(shader, "WHOLE_PANELS", columns % p.width == 0);
    shader_finish(shader, 1, balanced_cut_rows(&shader->layout), "", "native/piece.inc");
}

void native_product_write(Shader *shader)
{
    const Node *node = shader->group->anchor;
    Product p = {shader, node, &node->map[0]->loop,
                 product_shape(node->map[0], node->map[1], node->kept_axes)};
    if (node->value.i && dtype_is_float(node->dtype)) {
        write_paired(p);
        return;
    }
    bool any_size = shader->listing.any_size;
    RegisterTile tile = product_tile_of_width(&p.shape, shader->target, node->dtype,
                                              node->in[1]->shape.dim[3], any_size);
    int parts = node->shape.dim[0], depth = (int)p.shape.depth.size;
    p.width = node->in[1]->shape.dim[3];
    p.panels = node->in[1]->shape.dim[1];
    /* Parts end where the last axis of the depth does, if that is short. */
    int last = p.loop->dim[p.loop->rank - 1];
    p.part_depth = ROUND_UP(CEIL_DIV(depth, parts), last <= depth / parts / 4 ? last : 1);

    bool linear;
    int run = longest_run(&p, &linear);
    write_a(&p, shader, run);
    write_finish(&p);
    write_panel_start(&p);

    bool in_runs = linear && lies_in_runs(&p);
    int a_slot = in_runs ? write_a_start(&p, run) : -1;
    bool direct =
        (any_size ? in_runs : reads_a_in_place(&p)) && (depth % ALIASING_STRIDE || tile.rows <= 6);
    int64_t panel_bytes =
        (int64_t)(dtype_words(node->dtype) * sizeof(Word)) * p.width * p.part_depth;
    /* Each block copies a again, so that must serve more panels. */
    int blocks = (int)CEIL_DIV(p.panels, MAX(BLOCK_BYTES / panel_bytes, direct ? 2 : 8));
    int tiles = (int)CEIL_DIV(p.shape.rows.size, tile.rows);
    text_printf(&shader->macros, "#define SCALAR %s\n",
                dtype_is_float(node->dtype) ? scalar_type(node->dtype)
                : dtype_is_64(node->dtype)  ? "uint64"
                                            : "unsigned"); /* which wraps */
    shader->layout = (Layout){
        SKELETON_PRODUCT, kernel_dtype(node->dtype),
        .product = {(int)p.shape.batch.size, (int)p.shape.rows.size, (int)p.shape.columns.size,
                    depth, p.part_depth, run, tile.rows, tiles, p.width, p.panels, blocks,
                    CEIL_DIV(p.panels, blocks), a_slot, p.b_slot, node->value.i}};
    shader_define(shader, "OF_BYTES", node->value.i);
    shader_define(shader, "A_SLOT", a_slot);
    shader_define(shader, "ANY_SIZE", any_size);
    shader_define(shader, "VECTOR_LANES", tile.lanes);
    shader_define(shader, "COPIES_A", !direct);
    shader_define(shader, "A_IS_TRANSPOSED", is_transposed(&p));
    shader_define(shader, "SCATTERS_COLUMNS",
                  !any_size && p.panels == 1 &&
                      p.loop->dim[MAX(node->kept_axes - 1, 0)] < MIN(p.shape.columns.size, 8));
    shader_define_size(shader, "A_RUN", run);
    shader_define(shader, "TILE_ROWS", tile.rows);
    shader_define(shader, "TILE_VECTORS", tile.vectors);
    shader_define_size(shader, "COLUMNS", (int)p.shape.columns.size);
    shader_define_size(shader, "PANELS", p.panels);
    shader_define_size(shader, "BLOCKS", blocks);
    shader_define_size(shader, "BLOCK_PANELS", CEIL_DIV(p.panels, blocks));
    shader_define_size(shader, "DEPTH", depth);
    shader_define_size(shader, "PART_DEPTH", p.part_depth);
    shader_define_parameter(shader, "BATCHES", (int)p.shape.batch.size);
    shader_define_parameter(shader, "ROWS", (int)p.shape.rows.size);
    shader_define_parameter(shader, "TILES_M", tiles);
    shader_finish(shader, 1, parts * p.shape.batch.size * blocks * tiles, "", "native/product.inc");
}
