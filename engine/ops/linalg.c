/* Matrix products. */
#include "engine/ops/linalg.h"

#include "engine/ops/activation.h"
#include "engine/ops/attrs.h"

static Shape batch_of(const Node *x)
{
    return shape_without(x->shape, 3U << (x->shape.rank - 2));
}

/* The loop space is the batch axes, then three more. The matrix axes follow two of those. */
static IndexMap matrix_map(Shape loop, Shape matrices, int row_axis, int column_axis)
{
    int rank = matrices.rank, first = loop.rank - 3;
    IndexMap map = map_constant(loop, matrices);
    for (int j = 0; j < rank - 2; j++)
        map.step[j][first - (rank - 2) + j] = matrices.dim[j] != 1;
    map.step[rank - 2][first + row_axis] = 1;
    map.step[rank - 1][first + column_axis] = 1;
    return map;
}

Node *matrix_product(Graph *g, Node *a, bool flip_a, Node *b, bool flip_b)
{
    enum { M, N, K };
    const int *size_a = a->shape.dim + a->shape.rank - 2,
              *size_b = b->shape.dim + b->shape.rank - 2;
    require(g, size_a[!flip_a] == size_b[flip_b], ERR_SHAPE_MISMATCH,
            "a of shape %s has an inner size of %d, but b of shape %s has %d",
            shape_text(g->scope, &a->shape), size_a[!flip_a], shape_text(g->scope, &b->shape),
            size_b[flip_b]);

    Shape result = broadcast_shapes(g, batch_of(a), batch_of(b));
    shape_push(g, &result, size_a[flip_a]);
    shape_push(g, &result, size_b[!flip_b]);
    Shape loop = shape_inserting(g, result, result.rank, size_b[flip_b]);
    IndexMap map_a = matrix_map(loop, a->shape, flip_a ? K : M, flip_a ? M : K);
    IndexMap map_b = matrix_map(loop, b->shape, flip_b ? N : K, flip_b ? K : N);
    IndexMap map_y = matrix_map(loop, result, M, N);
    return contract(g, a, &map_a, b, &map_b, &map_y);
}

static Node *mat_mul(Graph *g, Call *c)
{
    Node *a = input_of_rank(c, 0, 2, MAX_RANK), *b = input_of_rank(c, 1, 2, MAX_RANK);
    bool flip_a = attr_bool(c, "transposeA"), flip_b = attr_bool(c, "transposeB");
    blame_input(c, 1);
    return matrix_product(g, a, flip_a, b, flip_b);
}

static Node *fused_mat_mul(Graph *g, Call *c)
{
    return bias_and_activate(g, c, mat_mul(g, c), 0);
}

#define TRANSPOSES                                                                                 \
    {"transposeA", ATTR_BOOL, OR_FLAG(false)},                                                     \
    {                                                                                              \
        "transposeB", ATTR_BOOL, OR_FLAG(false)                                                    \
    }

// clang-format off
const Op LINALG_OPS[] = {
    {"BatchMatMul", "The matrix product over the last two axes. The others broadcast.", mat_mul,
     {{"a", NUMBER}, {"b", NUMBER}}, {TRANSPOSES}, .alias = "MatMul"},
    {"_FusedMatMul", "BatchMatMul, a bias and an activation.", fused_mat_mul,
     {{"a", FLOAT}, {"b", FLOAT}, FUSED_INPUTS}, {TRANSPOSES, FUSED_ATTRS}},
    {0},
};
// clang-format on
