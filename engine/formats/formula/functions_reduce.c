/* NumPy's functions that work along an axis: reductions, running totals, sorting and counting. */
#include "engine/formats/formula/functions.h"
#include "engine/formats/formula/indexing.h"

/* NumPy adds up narrow integers in a wider dtype. */
static const Item *summand(Evaluation *e, const Item *x, const Item *dtype)
{
    if (is_given(dtype))
        return item_cast(e, x, item_as_dtype(e, dtype));
    DType has = item_dtype(e, x);
    return dtype_is_integer(has) && dtype_is_narrow(has) ? item_cast(e, x, DTYPES[has].held_as) : x;
}

static const Item *total(Evaluation *e, const Builtin *self, const Item *const *in)
{
    const Item *y = APPLY(e, self->op, {.item = summand(e, in[0], in[2])}, {"axis", in[1]},
                          {"keepDims", in[3]});
    return is_given(in[2]) ? item_cast(e, y, item_as_dtype(e, in[2])) : y;
}

static const Item *running(Evaluation *e, const Builtin *self, const Item *const *in)
{
    const Item *x = summand(e, in[0], in[2]);
    const Item *y = APPLY(e, self->op, {.item = flat_unless_given(e, x, in[1])}, {"axis", in[1]});
    return is_given(in[2]) ? item_cast(e, y, item_as_dtype(e, in[2])) : y;
}

/* max and min reduce along an axis, except that max(2, 3) compares, as Python's own does. */
static const Item *extreme(Evaluation *e, const Builtin *self, const Item *const *in)
{
    const char *of_two = !strcmp(self->op, "Max") ? "maximum" : "minimum";
    if (in[0]->kind == ITEM_NUMBER && in[1]->kind == ITEM_NUMBER)
        return OP2(e, !strcmp(self->op, "Max") ? "Maximum" : "Minimum", in[0], in[1]);
    require(e, in[1]->kind != ITEM_TENSOR && in[1]->type != PLAIN_FLOAT, ERR_INVALID_ATTR,
            "the second argument of %.3s is an axis; to compare two values, write %s(a, b)", of_two,
            of_two);
    return APPLY(e, self->op, {.item = in[0]}, {"axis", in[1]}, {"keepDims", in[2]});
}

/* An integer for each element of x, taken in this float dtype. The integers sort as the floats do,
 * with NaN last. */
static const Item *sort_keys(Evaluation *e, const Item *x, DType dtype)
{
    Node *real = item_value(e, item_cast(e, x, DTYPES[dtype].held_as)).real;
    return item_node(e, apply(e->g, FN_sort_key, detach(e->g, real)));
}

static const Item *search_sorted(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    DType dtype = dtype_promote(e->scope, item_dtype(e, in[0]), item_dtype(e, in[1]));
    if (item_is_plain(in[1]) && in[1]->type != PLAIN_FLOAT &&
        dtype_is_integer(item_dtype(e, in[0])))
        dtype = DT_INT64;
    const Item *keys[2];
    for (int i = 0; i < 2; i++)
        keys[i] = dtype_is_float(dtype) ? sort_keys(e, in[i], dtype) : item_cast(e, in[i], dtype);
    keys[1] = item_shape(e, in[0]).rank == 1 ? item_reshape(e, keys[1], SHAPE(-1)) : keys[1];
    return item_reshape(
        e, APPLY(e, "SearchSorted", {.item = keys[0]}, {.item = keys[1]}, {"side", in[2]}),
        item_shape(e, in[1]));
}

/* NumPy gives the first NaN, which the op skips. */
static const Item *arg_extreme_of(Evaluation *e, const Builtin *self, const Item *const *in)
{
    Shape kept = item_shape(e, in[0]);
    const Item *x = flat_unless_given(e, in[0], in[1]);
    const char *op = self->op;
    if (dtype_is_float(item_dtype(e, x))) {
        x = sort_keys(e, !strcmp(op, "ArgMin") ? OP1(e, "Neg", x) : x, item_dtype(e, x));
        op = "ArgMax";
    }
    const Item *y = APPLY(e, op, {.item = x}, {"axis", in[1]});
    for (int axis = 0; axis < kept.rank; axis++)
        kept.dim[axis] =
            !is_given(in[1]) || axis == item_axis(e, in[1], kept.rank) ? 1 : kept.dim[axis];
    return item_int(e, in[2], "keepdims") ? item_reshape(e, y, kept) : y;
}

static const Item *sorted(Evaluation *e, const Builtin *self, const Item *const *in)
{
    const Item *y = APPLY(e, "Sort", {.item = flat_unless_given(e, in[0], in[1])}, {"axis", in[1]});
    return !strcmp(self->names, "argsort") ? y->items.at[1] : y;
}

static const Item *all_sorted(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    require(e, !is_given(in[1]), ERR_INVALID_ATTR,
            "unique cannot sort along an axis; Unique gives the slices in order of appearance");
    return OP1(e, "Sort", item_reshape(e, in[0], SHAPE(-1)));
}

static const Item *differences(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    const Item *x = in[0];
    int order = item_int(e, in[1], "n"),
        axis = order ? item_axis(e, in[2], item_shape(e, x).rank) : 0;
    require(e, order >= 0, ERR_INVALID_ATTR, "n must be at least 0, not %d", order);
    for (int i = 0; i < order && item_shape(e, x).dim[axis]; i++)
        x = OP2(e, item_dtype(e, x) == DT_BOOL ? "NotEqual" : "Sub",
                item_index_axis(e, x, axis, item_slice(e, item_integer(e, 1), &NONE_ITEM)),
                item_index_axis(e, x, axis, item_slice(e, &NONE_ITEM, item_integer(e, -1))));
    return x;
}

static const Item *bincount(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    const Item *size = item_integer(e, item_int(e, in[2], "minlength"));
    if (item_value(e, in[0]).real->size)
        size = OP2(e, "Maximum", size, OP2(e, "Add", OP1(e, "Max", in[0]), item_integer(e, 1)));
    const Item *weights =
        is_given(in[1]) ? in[1] : item_node(e, fill(e->g, DT_INT32, item_shape(e, in[0]), 1));
    return APPLY(e, "Bincount", {.item = in[0]}, {.item = weights}, {"size", size});
}

#define REDUCED "a|x axis=None * keepdims=False"
#define SUMMED "a|x axis=None dtype=None * keepdims=False"

// clang-format off
const Builtin REDUCE_FUNCTIONS[] = {
    {"sum", SUMMED, .call = total, "Sum"},
    {"prod", SUMMED, .call = total, "Prod"},
    {"mean", SUMMED, .call = total, "Mean"},
    {"max amax", REDUCED, .call = extreme, "Max"},
    {"min amin", REDUCED, .call = extreme, "Min"},
    {"all", REDUCED, "All(bool(a), axis, keepdims)"},
    {"any", REDUCED, "Any(bool(a), axis, keepdims)"},
    {"count_nonzero", REDUCED, "Sum(bool(a), axis, keepdims)"},
    {"argmax", REDUCED, .call = arg_extreme_of, "ArgMax"},
    {"argmin", REDUCED, .call = arg_extreme_of, "ArgMin"},
    {"var", "a|x axis=None dtype=None * ddof|correction=0 keepdims=False",
     "`.per_term`(sum(Square(Abs(a - mean(a, axis, dtype, keepdims=True))), axis, dtype, keepdims=keepdims), size(a), ddof)"},
    {".per_term", "total terms ddof", "total / max(terms // max(size(total), 1) - ddof, 0)"},
    {"std", "a|x axis=None dtype=None * ddof|correction=0 keepdims=False", "Sqrt(var(a, axis, dtype, ddof=ddof, keepdims=keepdims))"},
    {"cumsum", "a|x axis=None dtype=None", .call = running, "Cumsum"},
    {"cumprod", "a|x axis=None dtype=None", .call = running, "Cumprod"},
    {"diff", "a n=1 axis=-1", .call = differences},
    {"sort", "a|x axis=-1", .call = sorted},
    {"argsort", "a|x axis=-1", .call = sorted},
    {"searchsorted", "a v side='left'", .call = search_sorted},
    {"unique", "ar|x * axis=None", "`.distinct`(`.all_sorted`(ar, axis))"},
    {".all_sorted", "x axis", .call = all_sorted},
    {".distinct", "x", "x[Concat(ones(min(size(x), 1), 'bool'), (x[1:] != x[:-1]) & ~IsNan(x[:-1]))]"},
    {"bincount", "x weights=None minlength=0", .call = bincount},
    {0},
};
// clang-format on
