/* Symbolic integers for the index arithmetic of one generated function.
 *
 * An index is a constant plus multiples of variables whose least and greatest values are known.
 * With that, most of the divisions that reshaping calls for cancel, needless bounds checks vanish,
 * and neighbouring loads can be seen to fall in one vector. Equal indices are the same pointer.
 *
 * A kernel for any size must come out the same for other sizes, so it may not gain from their
 * values. It simplifies only what a loop needs to be vectorised, or a load to be wide. */
#pragma once

#include "engine/compile/emit/listing.h"
#include "engine/graph/index_map.h"

typedef struct Index Index;

/* The indices of one routine. */
typedef struct {
    Scope *scope;
    Listing *listing;
    Table indices, quotients;
    int variables;
    bool vectors;      /* loads are of four elements, where that can be seen to hold */
    const void *place; /* what is being addressed, for listing_size() */
    int axis;          /* that is being split off */
    /* Native loops vectorise only if nothing divides their variable. This notes the least
     * divisor that did. */
    const Index *lane;
    int lane_divisor;
} Code;

typedef struct {
    const Index *quotient, *rest;
} Division;

Code code_create(Listing *listing);

const Index *index_constant(Code *code, int64_t value);
const Index *index_variable(Code *code, Ref value, Range range);
/* a + factor * b */
const Index *index_add(Code *code, const Index *a, int64_t factor, const Index *b);
/* factor * a + term */
const Index *index_affine(Code *code, int64_t factor, const Index *a, int64_t term);
/* Rounds down. */
Division index_divide(Code *code, const Index *index, int divisor);

Range index_range(const Index *index);
bool index_within(const Index *index, int64_t size);
/* The index modulo 4 if that is always the same, or else -1. */
int index_lane(const Index *index);
/* index / 4, where its lane is known. */
const Index *index_vector(Code *code, const Index *index);
bool index_follows_lane(const Code *code, const Index *index);
bool index_is_constant(const Index *index);
/* Adds the instructions that compute it. */
Ref index_value(Code *code, const Index *index);
/* The same, for use as a position in memory in GLSL. */
Ref index_subscript(Code *code, const Index *index);

/* Between a row-major position and the indices along the axes of a shape. The first axis
 * longer than 1 takes whatever lies beyond the shape. */
void index_unravel(Code *code, const Index *position, const Shape *shape, const Index **axes);
const Index *index_ravel(Code *code, const Index *const *axes, const Shape *shape);

int greatest_common_divisor(int64_t a, int64_t b);
