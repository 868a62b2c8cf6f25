/* A contraction as a tiled matrix product. Rows, columns, depth and batch each stand for any
 * number of loop axes and the operands are read through their index maps, so a convolution needs
 * no copy of its windows. */

#include "engine/compile/glsl/product.h"

#include "engine/compile/emit/anchors.h"

enum {
    SHARED_GROUP_SIDE = 16,
    SHARED_SLAB_BLOCKS = 128,
    SHORT_EPILOGUE = 24,
};

/* Sizes count blocks of 4 x 4. */
typedef struct {
    int m, n;       /* of an invocation's tile */
    int group_side; /* invocations along each side of a work group, 1 unless they share memory */
    int slab;       /* of depth that is read at once */
} Tiling;

typedef struct {
    Shader *shader;
    const Node *node;
    const Shape *loop;
    ProductShape shape;
    Tiling tiling;
    int parts, part_blocks; /* the depth is cut into parts */
    int64_t tiles_m, tiles_n;
} Product;

/* Larger tiles load less for each product, but compile slower and leave fewer invocations. */
static Tiling choose_tiling(const Product *p)
{
    const Target *target = p->shader->target;
    int64_t rows = CEIL_DIV(p->shape.rows.size, 4), columns = CEIL_DIV(p->shape.columns.size, 4);
    int64_t blocks = rows * columns * p->shape.batch.size * p->parts;
    if (target->shared_tiles && MIN(rows, columns) >= SHARED_GROUP_SIDE) {
        int side = MIN(rows, columns) >= 2 * SHARED_GROUP_SIDE &&
                           blocks >= 4 * (int64_t)target->invocations
                       ? 2
                       : 1;
        return (Tiling){side, side, SHARED_GROUP_SIDE,
                        SHARED_SLAB_BLOCKS / (SHARED_GROUP_SIDE * side)};
    }
    if (p->shader->listing.any_size) { /* the rows are what most often differs */
        int side = p->shape.columns.size * p->shape.depth.size >= 1 << 12 ? 2 : 1;
        return (Tiling){side, side, 1, 1};
    }
    double work = (double)blocks * (double)p->shape.depth.size / p->parts;
    int side = work >= 1 << 21 && target->texel_reads ? 4 : work >= 1 << 13 ? 2 : 1;
    Tiling tiling = {side, side, 1, 1};
    while (tiling.m > 1 && 8 * ROUND_UP(rows, tiling.m) > 9 * rows)
        tiling.m /= 2;
    while (tiling.n > 1 && 8 * ROUND_UP(columns, tiling.n) > 9 * columns)
        tiling.n /= 2;
    while (tiling.m * tiling.n > 1 && blocks < (int64_t)target->invocations * tiling.m * tiling.n)
        *(tiling.m > tiling.n ? &tiling.m : &tiling.n) /= 2;
    return tiling;
}

static void write_block(const Product *p, int operand)
{
    Emitter *e = emit_begin(p->shader, operand ? "Block block_b(int batch, int k, int n)"
                                               : "Block block_a(int batch, int m, int k)");
    Code *code = &e->code;
    const Node *node = p->node;
    const Index *point[MAX_AXES];
    const Index *part = product_enter_batch(e, p->node, &p->shape, point);
    const Index *k = index_add(code, emit_argument(e, "k", p->part_blocks), p->part_blocks, part);
    int64_t across_blocks =
        p->tiling.group_side * (operand ? p->tiles_n * p->tiling.n : p->tiles_m * p->tiling.m);
    const Index *across = emit_argument(e, operand ? "n" : "m", across_blocks);
    Ref depth = emit_parameter(e, &node->kept_axes, (int)p->shape.depth.size);
    Ref zero = emit_zero(e, node->dtype), rows[4];
    for (int row = 0; row < 4; row++) {
        Ref lanes[4];
        for (int lane = 0; lane < 4; lane++) {
            const Index *term = index_affine(code, 4, k, operand ? row : lane);
            product_spread(e, p->loop, p->shape.depth, term, point);
            product_spread(e, p->loop, operand ? p->shape.columns : p->shape.rows,
                           index_affine(code, 4, across, operand ? lane : row), point);
            Ref value =
                emit_mapped(e, node->in[operand], node->map[operand], point, (Scalar){0}, node);
            lanes[lane] = emit_choice(e, node->dtype,
                                      emit_below(e, term, depth, p->shape.depth.size), value, zero);
        }
        rows[row] = emit_vector(e, node->dtype, lanes);
    }
    emit_end(e, listing_expression(code->listing, "Block(VECTOR[4]($, $, $, $))", rows));
}

static void write_finish(const Product *p)
{
    Emitter *e = emit_begin(p->shader, "void finish(int batch, int row, int n, VECTOR sums)");
    Code *code = &e->code;
    int columns = (int)p->shape.columns.size;
    Shape kept = shape_without(*p->loop, p->shape.depth.axes);
    const Index *point[MAX_AXES];
    const Index *part = product_enter_batch(e, p->node, &p->shape, point);
    product_spread(e, p->loop, p->shape.rows, emit_argument(e, "row", p->shape.rows.size), point);
    Lanes lanes = emit_item(e, emit_argument(e, "n", CEIL_DIV(columns, 4)));
    for (int lane = 0; lane < 4; lane++) {
        const Index *column = lanes.position[lane];
        product_spread(e, p->loop, p->shape.columns, column, point);
        lanes.guard[lane] = emit_lane_below(e, column, 0, columns);
        lanes.position[lane] =
            index_add(code, index_ravel(code, point, &kept), shape_size(&kept), part);
        emit_bind(e, p->node, lanes.position[lane],
                  emit_lane(e, emit_given(e, "sums", p->node->dtype), lane));
    }
    emit_results(e, &lanes);
    emit_end(e, 0);
}

void glsl_product_write(Shader *shader)
{
    const Node *node = shader->group->anchor;
    Product p = {
        .shader = shader, .node = node, .loop = &node->map[0]->loop, .parts = node->shape.dim[0]};
    p.shape = product_shape(node->map[0], node->map[1], node->kept_axes);
    p.tiling = choose_tiling(&p);
    p.part_blocks =
        (int)ROUND_UP(CEIL_DIV(p.shape.depth.size, 4 * (int64_t)p.parts), p.tiling.slab);
    p.tiles_m = CEIL_DIV(p.shape.rows.size, 4 * (int64_t)p.tiling.m * p.tiling.group_side);
    p.tiles_n = CEIL_DIV(p.shape.columns.size, 4 * (int64_t)p.tiling.n * p.tiling.group_side);
    int64_t batches = p.parts * p.shape.batch.size, items = batches * p.tiles_m * p.tiles_n;

    text_printf(&shader->macros, "#define VECTOR %s\n", vector_type(node->dtype));
    shader_declare(shader, "struct Block { VECTOR row[4]; }");
    write_block(&p, 0);
    write_block(&p, 1);
    write_finish(&p);

    shader_define(shader, "BLOCKS_M", p.tiling.m);
    shader_define(shader, "BLOCKS_N", p.tiling.n);
    shader_define_size(shader, "TILES_N", (int)p.tiles_n);
    shader_define_size(shader, "COLUMN_BLOCKS", (int)CEIL_DIV(p.shape.columns.size, 4));
    shader_define(shader, "BATCHED", batches > 1);
    shader_define(shader, "LONG_EPILOGUE", shader->group->epilogue_cost > SHORT_EPILOGUE);
    shader_define_parameter(shader, "ROWS", (int)p.shape.rows.size);
    shader_define_parameter(shader, "TILES_M", (int)p.tiles_m);
    shader_define_parameter(shader, "DEPTH_BLOCKS", p.part_blocks);
    shader_define_parameter(shader, "ITEMS", (int)items);

    bool shares = p.tiling.group_side > 1;
    int group_size =
        shares ? p.tiling.group_side * p.tiling.group_side : shader->target->group_size;
    shader_finish(shader, group_size, shares ? items : CEIL_DIV(items, group_size), "tile.glsl",
                  shares ? "product_shared.comp" : "product.comp");
}
