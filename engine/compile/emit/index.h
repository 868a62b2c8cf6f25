/* Symbolic integers for the index arithmetic of one generated function.
 *
 * An index is a constant plus multiples of variables whose least and greatest values are known.
 * With that, most of the divisions that reshaping calls for cancel, needless bounds checks vanish,
 * and neighbouring loads can be seen to fall in one vector. Equal indices are the same pointer. */
#pragma once

#include "engine/base/table.h"
#include "engine/base/text.h"
#include "engine/graph/index_map.h"

typedef struct Index Index;

/* The statements of a generated function. */
typedef struct {
    Scope *scope;
    Text text;
    Table indices, quotients;
    int names, variables;
    bool wide_subscripts; /* they may be unsigned and as wide as a pointer */
    /* Native loops vectorise only if nothing divides their variable. This notes the least
     * divisor that did. */
    const Index *lane;
    int lane_divisor;
} Code;

typedef struct {
    const Index *quotient, *rest;
} Division;

Code code_create(Scope *scope);
/* Declares a variable with this value, and returns its name. */
const char *code_declare(Code *code, const char *type, const char *value);

const Index *index_constant(Code *code, int64_t value);
const Index *index_variable(Code *code, const char *name, Range range);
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
bool index_follows_lane(const Code *code, const Index *index);
/* An expression for it. Declares the quotients that it needs. */
const char *index_text(Code *code, const Index *index);
/* The same, for use as a position in memory. */
const char *index_subscript(Code *code, const Index *index);

/* Between a row-major position and the indices along the axes of a shape. The first axis
 * longer than 1 takes whatever lies beyond the shape. */
void index_unravel(Code *code, const Index *position, const Shape *shape, const Index **axes);
const Index *index_ravel(Code *code, const Index *const *axes, const Shape *shape);

int greatest_common_divisor(int64_t a, int64_t b);
