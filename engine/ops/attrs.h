/* An op's attrs. Their types are checked before its function runs. Reading one points later
 * failures at it, so check a value right after reading it. */
#pragma once

#include "engine/ops/op.h"

typedef struct {
    int *at;
    int count;
} Ints;

void attrs_bind(Call *c, Attrs attrs);
const char *attr_type_name(AttrType type);
bool attr_takes_fractions(const Op *op, const char *name);

/* NULL if absent. */
const AttrValue *attr(Call *c, const char *name);
/* Also false if the op has no such attr. */
bool attr_given(Call *c, const char *name);
bool attr_bool(Call *c, const char *name);
int attr_int(Call *c, const char *name);
int attr_at_least(Call *c, const char *name, int least);
double attr_number(Call *c, const char *name);
/* A number that the dtype can hold. */
Number attr_value(Call *c, const char *name, DType dtype);
/* If absent, the default float. */
DType attr_dtype(Call *c, const char *name);
DType attr_float_dtype(Call *c, const char *name);
/* The position of the attr's string among the choices, which end with NULL. */
int attr_choice(Call *c, const char *name, const char *const *choices);

/* A single integer gives a list of one, and pairs are flattened. */
Ints attr_ints(Call *c, const char *name);
enum { ANY_COUNT = -1 };
Ints attr_ints_of(Call *c, const char *name, int count, int least);
Shape attr_shape(Call *c, const char *name);
/* Negative axes count from the end. Absent axes mean all. */
int attr_axis(Call *c, const char *name, int rank);
Axes attr_axes(Call *c, const char *name, int rank);
int checked_axis(Call *c, int axis, int rank);
