/* NumPy's functions that make tensors, convert them or tell their shapes. */
#include "engine/formats/formula/functions.h"
#include "engine/formats/formula/indexing.h"
#include "engine/formats/formula/operators.h"

#include <math.h>

static const Item *shape_of(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    return item_sizes(e, item_shape(e, in[0]));
}

static const Item *size_of(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    Shape shape = item_shape(e, in[0]);
    return item_number(e, PLAIN_SIZE,
                       is_given(in[1]) ? shape.dim[item_axis(e, in[1], shape.rank)]
                                       : shape_size(&shape));
}

static const Item *length_of(Evaluation *e, const Builtin *self, const Item *const *in)
{
    if (in[0]->kind == ITEM_LIST || in[0]->form == FORM_RESULTS)
        return item_number(e, PLAIN_SIZE, in[0]->items.count);
    return size_of(e, self, (const Item *[]){in[0], item_integer(e, 0)});
}

static const Item *dtype_of(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    bool whole = item_is_plain(in[0]) && in[0]->type == PLAIN_INTEGER;
    return item_string(e, dtype_name(whole ? DT_INT64 : item_dtype(e, in[0])));
}

/* A plain list stays plain, so that it keeps its digits for whatever it meets. */
static const Item *array(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    if (is_given(in[1]))
        return item_cast(e, in[0], item_as_dtype(e, in[1]));
    if (item_is_plain(in[0]))
        return item_as_array(e, in[0]);
    return in[0]->kind == ITEM_TENSOR && !in[0]->items.count ? in[0]
                                                             : item_tensor(e, item_value(e, in[0]));
}

/* Python's int() and float(), which keep a plain number plain. */
static const Item *converted(Evaluation *e, const Builtin *self, const Item *const *in)
{
    DType dtype = item_as_dtype(e, item_string(e, self->names));
    if (in[0]->kind != ITEM_NUMBER || !is_one_of(self->names, "int float"))
        return item_cast(e, in[0], dtype);
    Number number = dtype == DT_INT64 ? truncl(in[0]->number) : (double)in[0]->number;
    require(e, dtype != DT_INT64 || dtype_holds(dtype, number), ERR_INVALID_VALUE,
            "int64 cannot hold %.10Lg", number);
    return item_number(e, dtype == DT_INT64 ? PLAIN_SIZE : PLAIN_FLOAT, number);
}

static const Item *full(Evaluation *e, const Builtin *self, const Item *const *in)
{
    const Item *value = array(e, self, in + 1);
    return APPLY(e, "BroadcastTo", {.item = value}, {"shape", in[0]});
}

static const Item *filled_like(Evaluation *e, const Builtin *self, const Item *const *in)
{
    return full(e, self,
                (const Item *[]){shape_of(e, self, in), in[1],
                                 is_given(in[2]) ? in[2] : dtype_of(e, self, in)});
}

static const Item *arange(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    const Item *bounds[] = {is_given(in[0]) && is_given(in[1]) ? in[0] : item_integer(e, 0),
                            is_given(in[1]) ? in[1] : in[0], in[2]};
    bool whole = true;
    for (int i = 0; i < COUNT_OF(bounds); i++) {
        if (bounds[i]->kind != ITEM_NUMBER)
            bounds[i] = item_integer(
                e, item_int(e, bounds[i], "a bound of arange that is no plain number"));
        whole &= bounds[i]->type != PLAIN_FLOAT;
    }
    /* The op would count down. */
    if (bounds[2]->number > 0 && bounds[1]->number < bounds[0]->number)
        bounds[1] = bounds[0];
    return APPLY(e, "Range", {"start", bounds[0]}, {"stop", bounds[1]}, {"step", bounds[2]},
                 {"dtype", is_given(in[3]) || !whole ? in[3] : item_string(e, "int64")});
}

/* Bounds that are tensors keep their derivatives. */
static const Item *linspace(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    int count = item_int(e, in[2], "num");
    require(e, count >= 0, ERR_INVALID_ATTR, "num must be at least 0, not %d", count);
    require(e, !item_shape(e, in[0]).rank && !item_shape(e, in[1]).rank, ERR_SHAPE_MISMATCH,
            "the bounds of linspace must be single numbers");
    bool plain = in[0]->kind == ITEM_NUMBER && in[1]->kind == ITEM_NUMBER;
    const Item *span = operator_binary(e, "-", in[1], in[0]), *dtype = in[4];
    if (!is_given(dtype) && !plain && dtype_is_float(item_dtype(e, span)))
        dtype = dtype_of(e, self, &span);
    const Item *y =
        APPLY(e, "LinSpace", {"start", plain ? in[0] : item_integer(e, 0)},
              {"stop", plain ? in[1] : item_integer(e, 1)},
              {"num", item_integer(e, MAX((Number)count + !item_int(e, in[3], "endpoint"), 1))},
              {"dtype", dtype});
    y = item_index(e, y, item_slice(e, &NONE_ITEM, in[2]));
    return plain ? y : OP2(e, "Add", in[0], OP2(e, "Multiply", span, y));
}

static const Item *eye(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    Shape shape = SCALAR;
    for (int i = 0; i < 2; i++) {
        int size = item_int(e, is_given(in[i]) ? in[i] : in[0], "a size");
        require(e, size >= 0, ERR_INVALID_ATTR, "a size must be at least 0, not %d", size);
        shape_push(e->g, &shape, size);
    }
    Node *above = sub(e->g, iota(e->g, shape, 1), iota(e->g, shape, 0));
    const Item *y = OP2(e, self->op, item_node(e, above), item_integer(e, item_int(e, in[2], "k")));
    return item_cast(e, y, item_as_dtype(e, in[3]));
}

static const Item *identity(Evaluation *e, const Builtin *self, const Item *const *in)
{
    if (in[0]->kind != ITEM_NUMBER || in[0]->type == PLAIN_FLOAT)
        return OP1(e, "Identity", in[0]);
    return eye(e, self, (const Item *[]){in[0], in[0], item_integer(e, 0), in[1]});
}

#define CONVERSION(name)                                                                           \
    {                                                                                              \
        name, "x", .call = converted                                                               \
    }

// clang-format off
const Builtin CREATE_FUNCTIONS[] = {
    {"shape", "a|x", .call = shape_of},
    {"size", "a axis=None", .call = size_of},
    {"len", "a", .call = length_of},
    {"ndim", "a", "len(shape(a))"},
    {"dtype", "a", .call = dtype_of},
    {"array asarray", "a|object dtype=None", .call = array},
    {"astype cast", "x dtype", "array(x, dtype)"},
    CONVERSION("int"), CONVERSION("int8"), CONVERSION("int16"), CONVERSION("int32"), CONVERSION("int64"),
    CONVERSION("uint8"), CONVERSION("uint16"), CONVERSION("uint32"), CONVERSION("uint64"),
    CONVERSION("float"), CONVERSION("float16"), CONVERSION("bfloat16"), CONVERSION("float32"), CONVERSION("float64"),

    {"full", "shape fill_value dtype=None", .call = full},
    {"zeros", "shape dtype=None", "full(shape, 0, dtype)"},
    {"ones", "shape dtype=None", "full(shape, 1, dtype)"},
    {"full_like", "a fill_value dtype=None", .call = filled_like},
    {"zeros_like", "a|x dtype=None", "full_like(a, 0, dtype)"},
    {"ones_like", "a|x dtype=None", "full_like(a, 1, dtype)"},
    {"arange", "start=None stop=None step=1 dtype=None", .call = arange},
    {"linspace", "start stop num=50 endpoint=True * dtype=None", .call = linspace},
    {"eye", "N M=None k=0 dtype='float'", .call = eye, "Equal"},
    {"identity", "n dtype='float'", .call = identity, "Equal"},
    {"tri", "N M=None k=0 dtype='float'", .call = eye, "LessEqual"},
    {"tril", "m k=0", "Select(tri(shape(m)[-2:][0], shape(m)[-1], k, 'bool'), m, ZerosLike(m))"},
    {"triu", "m k=0", "Select(tri(shape(m)[-2:][0], shape(m)[-1], k - 1, 'bool'), ZerosLike(m), m)"},
    {0},
};
// clang-format on
