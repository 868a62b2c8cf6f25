#include "engine/compile/legal/routines.h"

#include "engine/graph/build.h"
#include "engine/graph/linalg.h"

enum { BLOCK_COLUMNS = 256 }; /* of a solve: enough to repay packing the triangle again */

/* Working memory is further rows of the result, so that the memory plan and its limit cover it. */
Node *routine_legalize(Graph *g, const Node *node, Node *const *in)
{
    int side = in[0]->shape.dim[2];
    if (node->routine == ROUTINE_EIGENVALUES)
        return slice_axis(g, in[1], 1, side, 1);
    if (node->routine != ROUTINE_EIGH || side <= SMALL_MATRIX)
        return graph_rebuild(g, node, in);
    Node taller = *node;
    taller.shape.dim[1] += EIGH_WORK_ROWS(side) + EIGH_INT_ROWS;
    return slice_axis(g, graph_node(g, taller, in, 1), 1, 0, node->shape.dim[1]);
}

Kernel routine_kernel(const Node *node)
{
    /* A matrix takes n^2 (square + cube n + column k) operations, for k columns. The squares stand
     * for the time of the work that no vectors speed up. */
    static const struct {
        const char *kind;
        double square, cube, column;
    } COSTS[] = {
        [ROUTINE_CHOLESKY] = {"cholesky", 50, 1.0 / 3},
        [ROUTINE_CHOLESKY_GRADIENT] = {"cholesky", 100, 2.0 / 3},
        [ROUTINE_TRIANGULAR_SOLVE] = {"solve", 10, 0, 1},
        [ROUTINE_LU] = {"lu", 100, 2.0 / 3},
        [ROUTINE_LU_SOLVE] = {"solve", 20, 0, 2},
        [ROUTINE_LU_LOG_DET] = {"lu", 1},
        [ROUTINE_EIGH] = {"eigh", 2000, 6},
        [ROUTINE_BALANCE] = {"balance"},
    };
    Routine routine = node->routine;
    int batch = node->shape.dim[0], side = node->in[0]->shape.dim[2], columns = node->shape.dim[2];
    int blocks = linalg_is_solve(node) ? CEIL_DIV(columns, BLOCK_COLUMNS) : 1;
    return (Kernel){
        .call = {routine, node->value.i, side, columns, node->shape.dim[1], blocks,
                 node->in[0]->shape.dim[1]},
        .binding_count = node->inputs + 1,
        .groups = batch * blocks,
        .kind = COSTS[routine].kind,
        .flops =
            (COSTS[routine].square + COSTS[routine].cube * side + COSTS[routine].column * columns) *
            side * side * batch,
    };
}
