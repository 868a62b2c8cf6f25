#include "engine/formats/formula/items.h"

#include "engine/ops/attrs.h"
#include "engine/ops/names.h"

#include <math.h>

const Item NONE_ITEM = {ITEM_NONE};

const Item *item_new(Evaluation *e, Item item)
{
    return scope_copy(e->scope, &item, sizeof item);
}

const Item *item_number(Evaluation *e, PlainType type, Number number)
{
    return item_new(e, (Item){ITEM_NUMBER, type, number});
}

const Item *item_integer(Evaluation *e, Number number)
{
    return item_number(e, PLAIN_INTEGER, number);
}

const Item *item_string(Evaluation *e, const char *string)
{
    return item_new(e, (Item){ITEM_STRING, .string = string});
}

bool item_is_plain(const Item *item)
{
    return (item->kind == ITEM_NUMBER || item->kind == ITEM_LIST) && item->type != NOT_PLAIN;
}

const Item *item_list(Evaluation *e, ListForm form, Items items)
{
    Item list = {ITEM_LIST, items.count ? PLAIN_BOOL : PLAIN_INTEGER, .items = items, .form = form,
                 .depth = 1};
    for (int i = 0; i < items.count; i++) {
        const Item *item = items.at[i];
        list.type = MAX(list.type, item_is_plain(item) ? item->type : NOT_PLAIN);
        list.depth = MAX(list.depth, item->depth + 1);
        list.entries += item->entries + 1;
        require(e, list.entries <= LONGEST_LIST, ERR_LIMIT_EXCEEDED,
                "a list passes the limit of %d entries", LONGEST_LIST);
    }
    require(e, list.depth <= MAX_RANK + 1, ERR_INVALID_TENSOR, "a literal has more than %d axes",
            MAX_RANK);
    return item_new(e, list);
}

const Item *item_as_array(Evaluation *e, const Item *item)
{
    Item array = *item;
    array.form = FORM_ARRAY;
    return item->kind == ITEM_LIST ? item_new(e, array) : item;
}

const Item *item_sizes(Evaluation *e, Shape shape)
{
    Items sizes = {0};
    for (int axis = 0; axis < shape.rank; axis++)
        PUSH(e->scope, sizes, item_number(e, PLAIN_SIZE, shape.dim[axis]));
    return item_list(e, FORM_TUPLE, sizes);
}

const Item *item_tensor(Evaluation *e, Value value)
{
    return item_new(e, (Item){ITEM_TENSOR, .tensor.value = {value.real, value.imag}});
}

const Item *item_node(Evaluation *e, Node *x)
{
    return item_tensor(e, (Value){x});
}

const char *item_kind(const Item *item)
{
    static const char *const names[] = {"None",     "a number", "a string",   "a list",
                                        "a tensor", "a slice",  "an ellipsis"};
    return names[item->kind];
}

/* Work that adds no node still counts against the limit on the graph. */
static void count_work(Evaluation *e, const Item *item)
{
    enum { ENTRIES_TO_A_STEP = 4 };
    graph_spend(e->g, item->entries / ENTRIES_TO_A_STEP);
}

static void read_values(Evaluation *e, Literal *literal, const Item *item, int axis)
{
    bool fits = axis == literal->shape.rank
                    ? item->kind == ITEM_NUMBER
                    : item->kind == ITEM_LIST && item->items.count == literal->shape.dim[axis];
    require(e, fits, ERR_INVALID_TENSOR, "a list is ragged, and so makes no tensor");
    if (item->kind == ITEM_NUMBER)
        PUSH(e->scope, literal->values, item->number);
    for (int i = 0; i < item->items.count; i++)
        read_values(e, literal, item->items.at[i], axis + 1);
}

static const Literal *literal_of(Evaluation *e, const Item *plain)
{
    Literal *literal = NEW(e->scope, Literal, 1);
    require(e, plain->depth <= MAX_RANK, ERR_INVALID_TENSOR, "a literal has more than %d axes",
            MAX_RANK);
    count_work(e, plain);
    for (const Item *first = plain; first->kind == ITEM_LIST;
         first = first->items.count ? first->items.at[0] : &NONE_ITEM)
        literal->shape.dim[literal->shape.rank++] = first->items.count;
    literal->values.capacity = plain->entries + 1;
    literal->values.at = NEW(e->scope, Number, literal->values.capacity);
    literal->boolean = plain->type == PLAIN_BOOL;
    read_values(e, literal, plain, 0);
    return literal;
}

static DType integer_dtype(const Literal *literal)
{
    return literal_fits(literal, DT_INT64) ? DT_INT64 : DT_UINT64;
}

/* Written numbers are the default float, as in any request, unless that would round an integer. */
static DType own_dtype(const Evaluation *e, PlainType type, const Literal *literal)
{
    DType real = default_float(e->doubles);
    bool rounds = false;
    for (int i = 0; type == PLAIN_INTEGER && i < literal->values.count; i++)
        rounds |=
            scalar_number(real, scalar_of(real, literal->values.at[i])) != literal->values.at[i];
    return type == PLAIN_BOOL             ? DT_BOOL
           : type == PLAIN_SIZE || rounds ? integer_dtype(literal)
                                          : real;
}

Value item_value(Evaluation *e, const Item *item)
{
    if (item->kind == ITEM_TENSOR)
        return item->tensor.value;
    if (item_is_plain(item)) {
        const Literal *literal = literal_of(e, item);
        return (Value){literal_node(e->g, literal, own_dtype(e, item->type, literal))};
    }
    require(e, item->kind == ITEM_LIST, ERR_INVALID_REQUEST, "%s stands where a tensor belongs%s",
            item_kind(item), item->kind == ITEM_STRING ? "; a name goes in backquotes" : "");
    return items_join(e, "Pack", item->items, 0)->tensor.value;
}

Shape item_shape(Evaluation *e, const Item *item)
{
    return item_is_plain(item) ? literal_of(e, item)->shape : item_value(e, item).real->shape;
}

DType item_dtype(Evaluation *e, const Item *item)
{
    return item_is_plain(item) ? own_dtype(e, item->type, literal_of(e, item))
                               : value_dtype(item_value(e, item));
}

Items item_entries(Evaluation *e, const Item *item)
{
    if (item->kind == ITEM_LIST || item->form == FORM_RESULTS)
        return item->items;
    require(e, item_shape(e, item).rank, ERR_SHAPE_MISMATCH, "a single number has no entries");
    return OP1(e, "Unpack", item)->items;
}

const Item *item_cast(Evaluation *e, const Item *item, DType dtype)
{
    if (item_is_plain(item)) {
        const Literal *literal = literal_of(e, item);
        bool fits = dtype != DT_COMPLEX64 && literal_fits(literal, dtype);
        item = item_node(e, literal_node(e->g, literal,
                                         fits                        ? dtype
                                         : item->type == PLAIN_FLOAT ? DT_FLOAT64
                                                                     : integer_dtype(literal)));
    }
    return APPLY(e, "Cast", {.item = item}, {"dtype", item_string(e, dtype_name(dtype))});
}

DType item_as_dtype(Evaluation *e, const Item *item)
{
    require(e, item->kind == ITEM_STRING, ERR_INVALID_ATTR,
            "dtype must be a name such as \"float32\", not %s", item_kind(item));
    return !strcmp(item->string, "float") ? default_float(e->doubles)
           : !strcmp(item->string, "int") ? DT_INT64
                                          : dtype_named(e->scope, item->string);
}

static void leave_if_staged(Evaluation *e)
{
    if (e->host->pending)
        longjmp(*e->staged, 1);
    e->scope->at = e->path;
}

static const Item *known_tensor(Evaluation *e, Value value, const char *what)
{
    enum { MOST_NUMBERS = 64 };
    Node *x = value.real;
    require(e, !value.imag && x->shape.rank <= 1 && x->size <= MOST_NUMBERS, ERR_INVALID_ATTR,
            "%s must be a number or a short list, not a tensor of shape %s", what,
            shape_text(e->scope, &x->shape));
    require(e, !x->open, ERR_INVALID_ATTR, "%s may not change between the steps of a loop", what);
    const Word *data = x->size ? known_value(e->g, e->host, x) : NULL;
    leave_if_staged(e);
    PlainType type = x->dtype == DT_BOOL        ? PLAIN_BOOL
                     : dtype_is_float(x->dtype) ? PLAIN_FLOAT
                                                : PLAIN_SIZE;
    Items numbers = {0};
    for (int i = 0; i < x->size; i++)
        PUSH(e->scope, numbers, item_number(e, type, element_number(x->dtype, data, (size_t)i)));
    return x->shape.rank || !numbers.count ? item_list(e, FORM_ARRAY, numbers) : numbers.at[0];
}

const Item *item_known(Evaluation *e, const Item *item, const char *what)
{
    if (item->kind == ITEM_TENSOR)
        return known_tensor(e, item->tensor.value, what);
    count_work(e, item);
    if (item->kind != ITEM_LIST || item_is_plain(item))
        return item;
    Items known = {0};
    for (int i = 0; i < item->items.count; i++)
        PUSH(e->scope, known, item_known(e, item->items.at[i], what));
    return item_list(e, item->form, known);
}

int item_int(Evaluation *e, const Item *item, const char *what)
{
    item = item_known(e, item, what);
    require(e, item->kind == ITEM_NUMBER, ERR_INVALID_ATTR, "%s must be an integer, not %s", what,
            item_kind(item));
    require(e, isfinite(item->number) && item->number == floorl(item->number), ERR_INVALID_ATTR,
            "%s must be an integer, not %.10Lg", what, item->number);
    return (int)fmaxl(-INT32_MAX, fminl(item->number, INT32_MAX));
}

int item_axis(Evaluation *e, const Item *item, int rank)
{
    return checked_axis(&(Call){e->scope}, item_int(e, item, "axis"), rank);
}

static AttrValue list_attr(Evaluation *e, const Item *list)
{
    if (item_is_plain(list)) {
        const Literal *literal = literal_of(e, list);
        double *numbers = NEW(e->scope, double, literal->values.count);
        for (int i = 0; i < literal->values.count; i++)
            numbers[i] = (double)literal->values.at[i];
        bool pairs = literal->shape.rank == 2 && literal->shape.dim[1] == 2;
        return (AttrValue){literal->shape.rank == 1 ? VALUE_NUMBERS
                           : pairs                  ? VALUE_PAIRS
                                                    : VALUE_OTHER,
                           literal->values.count, .numbers = numbers};
    }
    const char **strings = NEW(e->scope, const char *, list->items.count);
    for (int i = 0; i < list->items.count; i++)
        if (!(strings[i] = list->items.at[i]->string))
            return (AttrValue){VALUE_OTHER};
    return (AttrValue){VALUE_STRINGS, list->items.count, .strings = strings};
}

/* An attr has no gradient, so a float tensor must not pass into one that takes fractions. */
static AttrValue attr_of(Evaluation *e, const Op *op, const char *name, const Item *item)
{
    bool has_tensor =
        item->kind == ITEM_TENSOR || (item->kind == ITEM_LIST && !item_is_plain(item));
    require(e,
            !has_tensor || !attr_takes_fractions(op, name) || dtype_is_integer(item_dtype(e, item)),
            ERR_INVALID_ATTR,
            "%s of %s is an attr, so it takes a number and not a tensor of floats", name, op->name);
    item = item_known(e, item, name);
    switch (item->kind) {
    case ITEM_NONE:
        return (AttrValue){VALUE_NONE};
    case ITEM_NUMBER:
        return (AttrValue){item->type == PLAIN_BOOL ? VALUE_FLAG : VALUE_NUMBER,
                           .number = item->number};
    case ITEM_STRING:
        return (AttrValue){VALUE_STRING, .string = strcmp(name, "dtype") != 0
                                                       ? item->string
                                                       : dtype_name(item_as_dtype(e, item))};
    case ITEM_LIST:
        return list_attr(e, item);
    default:
        return (AttrValue){VALUE_OTHER};
    }
}

/* What is known of the operands that an op promotes to one dtype. */
typedef struct {
    bool any_tensor;
    DType dtype;    /* of the tensors */
    PlainType type; /* of the numbers */
} Promoted;

/* An op gives a literal the dtype of its tensors if that holds it. Python's numbers also keep their
 * kind, so that 2.0 * i is a float and 2 * mask an integer. Returns false to leave it to the op. */
static bool needs_dtype(const Evaluation *e, const Promoted *with, const Literal *literal,
                        DType *dtype)
{
    if (dtype_is_float(dtype_part(with->dtype)))
        return false;
    *dtype = own_dtype(e, with->type, literal);
    if (!with->any_tensor || with->type == PLAIN_FLOAT)
        return true;
    *dtype = literal_fits(literal, DT_INT32) ? DT_INT32 : integer_dtype(literal);
    return with->type != PLAIN_BOOL &&
           (with->dtype == DT_BOOL || !literal_fits(literal, with->dtype));
}

static Argument argument_of(Evaluation *e, const Op *op, const Operand *operand,
                            const Promoted *with)
{
    const Item *item = operand->item;
    Argument argument = item->tensor;
    int kind = op->inputs[operand->input].flags & KIND_MASK;
    DType dtype;
    if (!item_is_plain(item) || kind == AS_IS) {
        argument.value = item_value(e, item);
    } else {
        argument.literal = literal_of(e, item);
        if ((kind == PROMOTED || kind == NUMBER) && needs_dtype(e, with, argument.literal, &dtype))
            argument = (Argument){.value.real = literal_node(e->g, argument.literal, dtype)};
    }
    argument.input = operand->input;
    argument.path = e->path;
    return argument;
}

static const Item *results_of(Evaluation *e, const Op *op, ValueList outputs)
{
    Items results = {0};
    for (int i = 0; i < outputs.count; i++)
        PUSH(e->scope, results, item_tensor(e, outputs.at[i]));
    if (!results.count || is_one_of(op->name, "SplitV Unpack"))
        return item_list(e, FORM_RESULTS, results);
    if (results.count == 1)
        return results.at[0];
    return item_new(e, (Item){ITEM_TENSOR, .tensor = results.at[0]->tensor, .items = results,
                              .form = is_one_of(op->name, "TopK Eigh") ? FORM_RESULTS : FORM_LIST});
}

static const Item *call_op(Evaluation *e, const Op *op, const Operand *operands, int count)
{
    Promoted with = {0};
    Operand *settled = scope_copy(e->scope, operands, (size_t)count * sizeof *operands);
    for (int i = 0; i < count; i++) {
        const Item *item = operands[i].item;
        int kind = operands[i].attr ? AS_IS : op->inputs[operands[i].input].flags & KIND_MASK;
        if (kind < PROMOTED || kind > INTEGER)
            continue;
        if (item_is_plain(item)) {
            with.type = MAX(with.type, item->type);
            continue;
        }
        if (item->kind != ITEM_TENSOR)
            settled[i].item = item_tensor(e, item_value(e, item));
        with.any_tensor = true;
        with.dtype = MAX(with.dtype, item_dtype(e, settled[i].item));
    }
    NodeSpec spec = {.op = op, .path = e->path, .doubles = e->doubles};
    LIST(Argument) arguments = {0};
    for (const Operand *operand = settled; operand < settled + count; operand++) {
        if (operand->attr)
            PUSH(e->scope, spec.attrs,
                 (Attr){operand->attr, attr_of(e, op, operand->attr, operand->item)});
        else
            PUSH(e->scope, arguments, argument_of(e, op, operand, &with));
    }
    graph_spend(e->g, count);
    ValueList outputs = op_call(e->g, e->host, &spec, arguments.at, arguments.count);
    leave_if_staged(e);
    /* These keep bools as bools in NumPy, which matters to a later + or ~. */
    if (with.dtype == DT_BOOL && with.type == PLAIN_BOOL &&
        is_one_of(op->name, "Abs Ceil Floor Maximum Minimum Einsum BatchMatMul"))
        outputs.at[0].real = cast(e->g, outputs.at[0].real, DT_BOOL);
    return results_of(e, op, outputs);
}

/* An elementwise op on plain numbers gives a plain number, so sqrt(2) has the digits of float64. */
static const Item *fold(Evaluation *e, const Op *op, const Operand *operands, int count)
{
    Operand *wide = scope_copy(e->scope, operands, (size_t)count * sizeof *operands);
    PlainType type = PLAIN_INTEGER;
    for (int i = 0; i < count; i++) {
        const Item *item = operands[i].item;
        int kind = op->inputs[operands[i].input].flags & KIND_MASK;
        if (operands[i].attr || kind == BOOL || kind == INTEGER)
            continue;
        type = MAX(type, item->type);
        wide[i].item = item_cast(e, item,
                                 kind == FLOAT || item->type == PLAIN_FLOAT ? DT_FLOAT64
                                 : item->type == PLAIN_BOOL
                                     ? DT_BOOL
                                     : item_dtype(e, item_number(e, PLAIN_SIZE, item->number)));
    }
    const Item *result = item_known(e, call_op(e, op, wide, count), op->name);
    return result->type == PLAIN_SIZE ? item_number(e, MIN(type, PLAIN_SIZE), result->number)
                                      : result;
}

const Item *items_apply(Evaluation *e, const Op *op, const Operand *operands, int count)
{
    bool folds = op_is_elementwise(op) && strcmp(op->name, "Cast") != 0;
    for (int i = 0; i < count; i++)
        folds &= operands[i].attr || operands[i].item->kind == ITEM_NUMBER;
    return folds ? fold(e, op, operands, count) : call_op(e, op, operands, count);
}

const Item *items_apply_named(Evaluation *e, const char *op, Operand *operands, int count)
{
    for (int i = 0, input = 0; i < count; i++)
        operands[i].input = operands[i].attr ? 0 : input++;
    return items_apply(e, op_named(e->scope, op), operands, count);
}

const Item *items_join(Evaluation *e, const char *op, Items pieces, int axis)
{
    Operand *operands = NEW(e->scope, Operand, pieces.count + 1);
    for (int i = 0; i < pieces.count; i++)
        operands[i].item = pieces.at[i];
    operands[pieces.count] = (Operand){"axis", item_integer(e, axis)};
    return call_op(e, op_named(e->scope, op), operands, pieces.count + 1);
}

const Item *item_reshape(Evaluation *e, const Item *x, Shape shape)
{
    return APPLY(e, "Reshape", {.item = x}, {"shape", item_sizes(e, shape)});
}

const Item *item_transpose(Evaluation *e, const Item *x, Shape order)
{
    return APPLY(e, "Transpose", {.item = x}, {"perm", item_sizes(e, order)});
}
