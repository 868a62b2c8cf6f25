/* Each step adds a node over earlier values, mostly the latest, so that chains form and
 * subexpressions are shared. The ops keep values moderate and have no jumps, where a difference in
 * rounding could grow into a large one. */
#include "tests/graphs/generate.h"

#include "tests/support/random.h"
#include "tests/support/runner.h"
#include "tests/support/test.h"

enum { STEPS = 14, LARGE = 600, MOST_AXES = 4 };

typedef struct {
    const char *name; /* quoted */
    Shape shape;
} Value;

typedef struct {
    Draft draft;
    LIST(Value) values;
    Text inputs;
    int shift;
} Builder;

static int random_size(void)
{
    static const int sizes[] = {1, 2, 3, 4, 4, 5, 7, 8, 12};
    return RANDOM_CHOICE(sizes);
}

static const char *list_of(const int *items, int count)
{
    Text text = {.scope = test_scope};
    for (int i = 0; i < count; i++)
        text_printf(&text, i ? ", %d" : "%d", items[i]);
    return FORMAT("[%s]", text_string(&text));
}

static const char *next_name(const Builder *b)
{
    return FORMAT("n%d", b->values.count);
}

static Value record(Builder *b, Shape shape)
{
    Value value = {FORMAT("'%s'", next_name(b)), shape};
    PUSH(test_scope, b->values, value);
    return value;
}

static Value node(Builder *b, const char *op, const char *inputs, const char *attrs, Shape shape)
{
    draft_node(&b->draft, next_name(b), op, inputs, attrs);
    return record(b, shape);
}

static void add_input(Builder *b, const char *name, Tensor tensor)
{
    Tensor moved = tensor_zeros(tensor.dtype, tensor.shape);
    for (size_t i = 0, count = tensor_words(&tensor); i < count; i++)
        moved.data[i] = tensor.data[(i + b->shift) % count];
    draft_input(&b->draft, name, moved);
}

static Value new_input(Builder *b, Shape shape)
{
    add_input(b, next_name(b), random_tensor(shape));
    text_printf(&b->inputs, "%s'%s'", b->inputs.length ? ", " : "", next_name(b));
    return record(b, shape);
}

static Value any_value(const Builder *b)
{
    return b->values.at[random_int(0, b->values.count - 1)];
}

static Value value_shaped(Builder *b, Shape shape)
{
    for (int attempt = 0; attempt < 8; attempt++) {
        Value value = any_value(b);
        if (shape_equal(&value.shape, &shape))
            return value;
    }
    return new_input(b, shape);
}

static int any_axis(Value x)
{
    return random_int(0, x.shape.rank - 1);
}

static void unary(Builder *b, Value x)
{
    static const char *const ops[] = {"Neg", "Abs", "Sigmoid", "Atan", "Tanh", "Softmax"};
    node(b, RANDOM_CHOICE(ops), x.name, NULL, x.shape);
}

static void binary(Builder *b, Value x)
{
    static const char *const ops[] = {"Add", "Sub", "Multiply", "Multiply", "Maximum"};
    Shape shape = x.shape;
    if (random_int(0, 1))
        shape.dim[any_axis(x)] = 1;
    const char *other = random_int(0, 5) ? value_shaped(b, shape).name : "0.3";
    node(b, RANDOM_CHOICE(ops), FORMAT("%s, %s", x.name, other), NULL, x.shape);
}

static void choose(Builder *b, Value x)
{
    const char *condition = FORMAT("mask%d", b->values.count);
    draft_node(&b->draft, condition, "Greater", FORMAT("%s, 0", new_input(b, x.shape).name), NULL);
    node(b, "Select", FORMAT("'%s', %s, %s", condition, x.name, value_shaped(b, x.shape).name),
         NULL, x.shape);
}

static void transpose(Builder *b, Value x)
{
    int order[MAX_AXES] = {0};
    for (int i = 0; i < x.shape.rank; i++) {
        int j = random_int(0, i);
        order[i] = order[j];
        order[j] = i;
    }
    Shape shape = x.shape;
    for (int i = 0; i < shape.rank; i++)
        shape.dim[i] = x.shape.dim[order[i]];
    node(b, "Transpose", x.name, FORMAT("'perm': %s", list_of(order, shape.rank)), shape);
}

static void reshape(Builder *b, Value x)
{
    Shape shape = {.rank = random_int(1, MOST_AXES)};
    int rest = (int)shape_size(&x.shape);
    for (int axis = shape.rank - 1; axis > 0; rest /= shape.dim[axis--])
        for (shape.dim[axis] = random_size(); rest % shape.dim[axis];)
            shape.dim[axis]--;
    shape.dim[0] = rest;
    node(b, "Reshape", x.name, FORMAT("'shape': %s", list_of(shape.dim, shape.rank)), shape);
}

static void slice(Builder *b, Value x)
{
    int begin[MAX_AXES] = {0};
    Shape shape = x.shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        begin[axis] = random_int(0, shape.dim[axis] / 3);
        shape.dim[axis] -= begin[axis] + random_int(0, shape.dim[axis] / 3);
    }
    node(b, "Slice", x.name,
         FORMAT("'begin': %s, 'size': %s", list_of(begin, shape.rank),
                list_of(shape.dim, shape.rank)),
         shape);
}

static void reduce(Builder *b, Value x)
{
    static const char *const ops[] = {"Sum", "Mean", "Mean", "Max", "Min"};
    int axis = any_axis(x);
    x.shape.dim[axis] = 1;
    node(b, RANDOM_CHOICE(ops), x.name, FORMAT("'axis': %d, 'keepDims': true", axis), x.shape);
}

static void pad(Builder *b, Value x)
{
    Text pairs = {.scope = test_scope};
    for (int axis = 0; axis < x.shape.rank; axis++) {
        int before = random_int(0, 2), after = random_int(0, 1);
        text_printf(&pairs, "%s[%d, %d]", axis ? ", " : "", before, after);
        x.shape.dim[axis] += before + after;
    }
    node(b, "PadV2", x.name,
         FORMAT("'paddings': [%s], 'constantValue': %g", text_string(&pairs),
                0.5 * random_int(0, 1)),
         x.shape);
}

static void tile(Builder *b, Value x)
{
    int repeats[MOST_AXES] = {1, 1, 1, 1}, axis = any_axis(x);
    repeats[axis] = random_int(2, 3);
    x.shape.dim[axis] *= repeats[axis];
    node(b, "Tile", x.name, FORMAT("'reps': %s", list_of(repeats, x.shape.rank)), x.shape);
}

static void concat(Builder *b, Value x)
{
    int axis = any_axis(x);
    Shape shape = x.shape;
    Text pieces = {.scope = test_scope};
    text_add(&pieces, x.name);
    for (int more = random_int(1, 2); more > 0; more--) {
        Shape piece = x.shape;
        piece.dim[axis] = random_int(0, 1) ? piece.dim[axis] : random_size();
        shape.dim[axis] += piece.dim[axis];
        text_printf(&pieces, ", %s", value_shaped(b, piece).name);
    }
    node(b, "Concat", text_string(&pieces), FORMAT("'axis': %d", axis), shape);
}

static void multiply(Builder *b, Value x)
{
    if (x.shape.rank < 2) {
        reshape(b, x);
        return;
    }
    int *sizes = x.shape.dim + x.shape.rank - 2, columns = random_size();
    int flip_a = random_int(0, 1), flip_b = random_int(0, 1), depth = sizes[!flip_a];
    Value y = value_shaped(b, flip_b ? SHAPE(columns, depth) : SHAPE(depth, columns));
    sizes[0] = sizes[flip_a];
    sizes[1] = columns;
    node(b, "BatchMatMul", FORMAT("%s, %s", x.name, y.name),
         FORMAT("'transposeA': %d, 'transposeB': %d", flip_a, flip_b), x.shape);
}

static const char *new_indices(Builder *b, int count, int least, int greatest)
{
    const char *name = FORMAT("indices%d", b->values.count);
    add_input(b, name, random_indices(SHAPE(count), least, greatest));
    return name;
}

static void gather(Builder *b, Value x)
{
    int axis = any_axis(x), length = x.shape.dim[axis];
    x.shape.dim[axis] = random_size();
    node(b, "GatherV2",
         FORMAT("%s, '%s'", x.name, new_indices(b, x.shape.dim[axis], 0, length - 1)),
         FORMAT("'axis': %d", axis), x.shape);
}

static void scatter(Builder *b, Value x)
{
    int count = x.shape.dim[0], segments = x.shape.dim[0] = random_size();
    node(b, "UnsortedSegmentSum", FORMAT("%s, '%s'", x.name, new_indices(b, count, -1, segments)),
         FORMAT("'numSegments': %d", segments), x.shape);
}

static void scan(Builder *b, Value x)
{
    int product = random_int(0, 1), axis = any_axis(x), exclusive = random_int(0, 1);
    x = product ? node(b, "Tanh", x.name, NULL, x.shape) : x;
    node(b, product ? "Cumprod" : "Cumsum", x.name,
         FORMAT("'axis': %d, 'exclusive': %d, 'reverse': %d", axis, exclusive, random_int(0, 1)),
         x.shape);
}

/* The noise parts equal values, whose order would otherwise be left to rounding. */
static void sort(Builder *b, Value x)
{
    x = node(b, "Add", FORMAT("%s, %s", x.name, new_input(b, x.shape).name), NULL, x.shape);
    int *length = &x.shape.dim[x.shape.rank - 1];
    *length = random_int(1, *length);
    node(b, "TopK", x.name, FORMAT("'k': %d", *length), x.shape);
}

static void convolve(Builder *b, Value x)
{
    if (x.shape.rank < 3) {
        reshape(b, x);
        return;
    }
    int *sizes = x.shape.dim + x.shape.rank - 3, stride = random_int(1, 2);
    int height = random_int(1, 3), channels = random_int(1, 4);
    Value filter = new_input(b, SHAPE(height, 2, sizes[2], channels));
    sizes[0] = CEIL_DIV(sizes[0], stride);
    sizes[1] = CEIL_DIV(sizes[1], stride);
    sizes[2] = channels;
    node(b, "Conv2D", FORMAT("%s, %s", x.name, filter.name),
         FORMAT("'pad': 'same', 'strides': %d", stride), x.shape);
}

const char *random_request(uint64_t seed, int shift)
{
    /* Only the first few cannot make a tensor larger. */
    enum { NOT_GROWING = 11 };
    static void (*const steps[])(Builder *, Value) = {
        unary, binary, binary, unary, choose, transpose, reshape, slice,   reduce,
        scan,  sort,   pad,    tile,  concat, multiply,  gather,  scatter, convolve};
    random_seed(seed);
    Builder b = {draft_create(), .inputs = {test_scope}, shift};
    Shape shape = {.rank = random_int(2, 3)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dim[axis] = random_size();
    Value last = new_input(&b, shape);
    for (int i = 0; i < STEPS; i++) {
        Value x = random_int(0, 7) ? last : any_value(&b);
        int choices = shape_size(&x.shape) > LARGE ? NOT_GROWING : COUNT_OF(steps);
        steps[random_int(0, choices - 1)](&b, x);
        last = b.values.at[b.values.count - 1];
    }
    int middle = b.values.count / 2;
    const char *early = b.values.at[random_int(0, middle - 1)].name;
    const char *late = b.values.at[random_int(middle, b.values.count - 2)].name;
    const char *wrt = FORMAT("%s", text_string(&b.inputs)); /* before dy joins the inputs */
    const char *dy = new_input(&b, last.shape).name;
    return draft_json(
        &b.draft, FORMAT("'outputs': [%s, %s, %s], 'gradients': {'of': %s, 'wrt': [%s], 'dy': %s}",
                         early, late, last.name, last.name, wrt, dy));
}
