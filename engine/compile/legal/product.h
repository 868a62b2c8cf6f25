/* A contraction seen as a batch of matrix products. */
#pragma once

#include "engine/compile/program.h"
#include "engine/graph/build.h"

typedef struct {
    Axes axes;
    int64_t size;
} AxisClass;

/* Result axes that only a depends on are rows, those that only b does are columns, and the rest
 * are the batch. The summed axes are the depth. */
typedef struct {
    AxisClass batch, rows, columns, depth;
} ProductShape;

/* An operand that does not vary is packed only once. */
typedef enum { VARIES, SAME_IN_EACH_STEP, WEIGHT } Steadiness;

/* A contraction whose first `kept` loop axes are the result's. If only one operand depends on the
 * innermost of them it is the second, so that the axis is a column, which is stored in vectors. */
typedef struct {
    Node *in[2];
    IndexMap map[2];
    Steadiness steady[2];
    int kept;
    ProductShape shape;
} Contraction;

ProductShape product_shape(const IndexMap *map_a, const IndexMap *map_b, int kept);

/* Reorders the summed axes so that the innermost moves least through a's memory. */
void product_order_depth(IndexMap *map_a, IndexMap *map_b, int kept);

/* A tile is some rows by some vectors, all in registers. */
typedef struct {
    int rows, vectors, lanes;
} RegisterTile;

/* That of the panels of b. A `fixed` b is packed once for all numbers of rows. */
int product_width(const ProductShape *shape, const Target *target, DType dtype, bool fixed);
RegisterTile product_tile_of_width(const ProductShape *shape, const Target *target, DType dtype,
                                   int width, bool any_size);
/* Operand b as [batch, panels, depth, width], so that a tile reads it in order. */
Node *product_pack(Graph *g, Node *b, const IndexMap *map, const ProductShape *shape, int width);
/* The width of the panels for a paired product, or 0 if pairing would not pay. */
int product_paired_width(const ProductShape *shape);
/* A packed operand as such a product reads it. */
Node *product_balance(Graph *g, Node *packed);
/* A padded copy of operand a, within which the changed map stays, so that it needs no checks. */
Node *product_pad(Graph *g, Node *a, IndexMap *map);
