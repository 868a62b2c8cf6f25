/* Convolutions and pools of random geometry, and their gradients, against plain loops. The elements
 * are small whole numbers, so sums are exact and maxima often tie. */
#include "tests/ops/geometry.h"
#include "tests/support/random.h"
#include "tests/support/runner.h"
#include "tests/support/test.h"

#include <math.h>

enum { Y, DX, DFILTER, RESULTS };
enum { ENGINES = SHARED_TILES + 1, CONVOLUTIONS_PER_ENGINE = 16, POOLS_PER_ENGINE = 10 };

typedef struct {
    Geometry g;
    int groups, in, out; /* `in` and `out` are channels per group */
    Tensor x, filter, dy, wanted[RESULTS];
} Problem;

/* Finds one element of the result, and adds its share to the gradients. */
typedef void Element(Problem *p, int image, int place, int channel, size_t y);

static void solve(Problem *p, Shape filter, Element *element)
{
    const Geometry *g = &p->g;
    p->x = random_whole_tensor(DT_FLOAT32, geometry_shape(g, g->length, p->groups * p->in));
    p->dy = random_whole_tensor(DT_FLOAT32, geometry_shape(g, g->out, p->groups * p->out));
    p->filter = random_whole_tensor(DT_FLOAT32, filter);
    p->wanted[Y] = tensor_zeros(DT_FLOAT32, p->dy.shape);
    p->wanted[DX] = tensor_zeros(DT_FLOAT32, p->x.shape);
    p->wanted[DFILTER] = tensor_zeros(DT_FLOAT32, filter);
    for (int image = 0; image < g->batch; image++)
        for (int place = 0; place < geometry_count(g, g->out); place++)
            for (int channel = 0; channel < p->groups * p->out; channel++)
                element(p, image, place, channel, geometry_index(g, &p->dy, image, place, channel));
}

static Draft draft_of(const Problem *p)
{
    Draft draft = draft_create();
    draft_input(&draft, "x", p->x);
    draft_input(&draft, "filter", p->filter);
    draft_input(&draft, "dy", p->dy);
    return draft;
}

/* The results are y, any further `outputs`, which are the two gradients, and then those by Grad. */
static void compare(const Problem *p, const char *op, const char *attrs, Draft *draft,
                    const char *outputs, Tolerance tolerance)
{
    const Result *results = run_request(draft_json(
        draft,
        FORMAT("'outputs': ['y'%s], 'gradients': {'of': 'y', 'wrt': ['x', 'filter'], 'dy': 'dy'}",
               outputs)));
    for (int i = 0; i < RESULTS + (*outputs ? 2 : 0); i++)
        expect_tensor(FORMAT("%s of %s and %s with %s, result %s (%s)", op,
                             shape_text(test_scope, &p->x.shape),
                             shape_text(test_scope, &p->filter.shape), attrs, results[i].name,
                             engine_label()),
                      results[i].tensor, p->wanted[i < RESULTS ? i : i - 2], tolerance);
}

static void convolve(Problem *p, int image, int place, int channel, size_t y)
{
    for (int tap = 0; tap < geometry_count(&p->g, p->g.size); tap++) {
        int pixel = geometry_pixel(&p->g, place, tap);
        for (int k = 0; pixel >= 0 && k < p->in; k++) {
            size_t x = geometry_index(&p->g, &p->x, image, pixel, channel / p->out * p->in + k);
            size_t weight = ((size_t)tap * p->in + k) * p->groups * p->out + channel;
            p->wanted[Y].data[y].f += p->x.data[x].f * p->filter.data[weight].f;
            p->wanted[DX].data[x].f += p->dy.data[y].f * p->filter.data[weight].f;
            p->wanted[DFILTER].data[weight].f += p->dy.data[y].f * p->x.data[x].f;
        }
    }
}

typedef enum { PLAIN, GROUPED, DEPTHWISE, VOLUMETRIC, KINDS } Kind;

static const struct {
    const char *op, *version;
} CONVOLUTIONS[KINDS] = {
    {"Conv2D", ""}, {"Conv2D", ""}, {"DepthwiseConv2dNative", ""}, {"Conv3D", "V2"}};

static void check_convolution(Problem *p, Kind kind)
{
    const Geometry *g = &p->g;
    Shape filter = {g->rank + 2, {g->size[0], g->size[1], g->size[2]}};
    filter.dim[g->rank] = kind == DEPTHWISE ? p->groups : p->in;
    filter.dim[g->rank + 1] = kind == DEPTHWISE ? p->out : p->groups * p->out;
    solve(p, filter, convolve);

    const char *op = CONVOLUTIONS[kind].op, *version = CONVOLUTIONS[kind].version;
    Draft draft = draft_of(p);
    draft_node(&draft, "y", op, "'x', 'filter'", g->attrs);
    draft_node(&draft, "dx", FORMAT("%sBackpropInput%s", op, version), "'dy', 'filter'",
               FORMAT("%s, 'inputShape': %s", g->attrs, shape_text(test_scope, &p->x.shape)));
    draft_node(&draft, "dfilter", FORMAT("%sBackpropFilter%s", op, version), "'x', 'dy'",
               FORMAT("%s, 'filterShape': %s", g->attrs, shape_text(test_scope, &filter)));
    compare(p, op, g->attrs, &draft, ", 'dx', 'dfilter'", EXACTLY);
}

static void check_random_convolution(Kind kind)
{
    Problem p = {geometry_create(kind == VOLUMETRIC ? 3 : 2, MAY_DILATE | MAY_PUT_CHANNELS_FIRST)};
    p.groups = kind == GROUPED || kind == DEPTHWISE ? random_int(2, 4) : 1;
    p.in = kind == DEPTHWISE ? 1 : random_int(1, 5);
    p.out = random_int(1, kind == PLAIN ? 9 : 4);
    check_convolution(&p, kind);
}

TEST_EACH(convolutions_of_any_geometry_are_exact, ENGINES)
{
    use_engine(row);
    random_seed(row);
    for (int i = 0; i < CONVOLUTIONS_PER_ENGINE; i++)
        if (in_sample(i / KINDS, 4))
            check_random_convolution(i % KINDS);
}

/* A bias, a residual and an activation, of a problem that is solved. */
static void check_epilogue(const Problem *p, Kind kind, const char *label)
{
    int channels = p->groups * p->out;
    Tensor bias = random_whole_tensor(DT_FLOAT32, SHAPE(channels)), z = p->wanted[Y];
    for (size_t i = 0; i < tensor_words(&z); i++)
        z.data[i].f = fmaxf(z.data[i].f + bias.data[i % channels].f + p->dy.data[i].f, 0);
    Draft draft = draft_of(p);
    draft_input(&draft, "bias", bias);
    draft_node(&draft, "y", CONVOLUTIONS[kind].op, "'x', 'filter'", p->g.attrs);
    draft_node(&draft, "biased", "Add", "'y', 'bias'", NULL);
    draft_node(&draft, "sum", "Add", "'biased', 'dy'", NULL);
    draft_node(&draft, "z", "Relu", "'sum'", NULL);
    expect_tensor(label, run_request(draft_json(&draft, "'outputs': ['z']"))->tensor, z, EXACTLY);
}

// clang-format off
static const struct Layer {
    const char *what;
    Kind kind;
    int height, width, size, stride, dilation, groups, in, out;
} LAYERS[] = {
    {"stencil tiles that are ragged both ways", DEPTHWISE, 7, 13, 3, 1, 1, 20, 1, 1},
    {"a strided stencil over an odd number of channels", DEPTHWISE, 13, 7, 3, 2, 1, 19, 1, 1},
    {"a dilated stencil with a multiplier", DEPTHWISE, 7, 13, 2, 1, 2, 8, 1, 2},
    {"a stencil that is wider than its image", DEPTHWISE, 7, 3, 5, 1, 1, 4, 1, 1},
    {"a first layer", PLAIN, 29, 31, 3, 2, 1, 1, 3, 35},
    {"a depth that is split between taps", PLAIN, 5, 7, 3, 1, 1, 1, 131, 18},
    {"more padding than image", PLAIN, 3, 2, 3, 1, 6, 1, 37, 9},
    {"a strided pointwise layer", PLAIN, 7, 9, 1, 2, 1, 1, 33, 70},
    {"groups as a batch of products", GROUPED, 7, 6, 3, 2, 1, 3, 9, 17},
    {"a blur of one channel", PLAIN, 11, 20, 5, 1, 1, 1, 1, 1},
    {"a ragged, dilated blur", PLAIN, 9, 13, 3, 1, 2, 1, 1, 1},
    {"a blur too large for a stencil", PLAIN, 12, 12, 8, 1, 1, 1, 1, 1},
    {"a grey picture", PLAIN, 14, 12, 5, 1, 1, 1, 1, 8},
    {"a strided grey picture", PLAIN, 14, 13, 5, 2, 1, 1, 1, 3},
    {"one filter over many channels", PLAIN, 9, 12, 3, 1, 1, 1, 21, 1},
};
// clang-format on

TEST_EACH(layers_with_many_channels_are_exact_and_so_are_their_epilogues, BOTH_DEVICES)
{
    use_engine(row);
    for (const struct Layer *l = LAYERS; l < LAYERS + COUNT_OF(LAYERS); l++) {
        if (!in_sample(l - LAYERS + row, BOTH_DEVICES))
            continue;
        Problem p = {geometry_same(l->height, l->width, l->size, l->stride, l->dilation), l->groups,
                     l->in, l->out};
        check_convolution(&p, l->kind);
        check_epilogue(&p, l->kind, FORMAT("%s (%s)", l->what, engine_label()));
    }
}

static void average(Problem *p, int image, int place, int channel, size_t y)
{
    int taps = geometry_count(&p->g, p->g.size), count = 0;
    for (int tap = 0; tap < taps; tap++)
        count += geometry_pixel(&p->g, place, tap) >= 0;
    double total = 0;
    for (int tap = 0; tap < taps; tap++) {
        int pixel = geometry_pixel(&p->g, place, tap);
        if (pixel < 0)
            continue;
        size_t x = geometry_index(&p->g, &p->x, image, pixel, channel);
        total += p->x.data[x].f;
        p->wanted[DX].data[x].f += p->dy.data[y].f / (float)count;
    }
    p->wanted[Y].data[y].f = (float)(total / count);
}

/* A pool has an empty filter, and a dilation adds its own. */
static void take_first_maximum(Problem *p, int image, int place, int channel, size_t y)
{
    bool filtered = tensor_words(&p->filter) > 0;
    float greatest = -INFINITY;
    size_t best_x = 0, best_weight = 0;
    for (int tap = 0; tap < geometry_count(&p->g, p->g.size); tap++) {
        int pixel = geometry_pixel(&p->g, place, tap);
        if (pixel < 0)
            continue;
        size_t x = geometry_index(&p->g, &p->x, image, pixel, channel);
        size_t weight = (size_t)tap * p->groups + channel;
        float term = p->x.data[x].f + (filtered ? p->filter.data[weight].f : 0);
        if (term > greatest) {
            greatest = term;
            best_x = x;
            best_weight = weight;
        }
    }
    p->wanted[Y].data[y].f = greatest;
    p->wanted[DX].data[best_x].f += p->dy.data[y].f;
    if (filtered)
        p->wanted[DFILTER].data[best_weight].f += p->dy.data[y].f;
}

static const struct Pool {
    const char *op;
    Element *element;
    int rank, freedoms;
} POOLS[] = {
    {"MaxPool", take_first_maximum, 2},
    {"AvgPool", average, 2},
    {"MaxPool3D", take_first_maximum, 3, MAY_PUT_CHANNELS_FIRST},
    {"AvgPool3D", average, 3, MAY_PUT_CHANNELS_FIRST},
    {"Dilation2D", take_first_maximum, 2, MAY_DILATE},
};

static void check_pool(const struct Pool *pool)
{
    Problem p = {geometry_create(pool->rank, pool->freedoms), .in = 1, .out = 1};
    p.groups = random_int(1, 4);
    bool filtered = pool->freedoms == MAY_DILATE;
    solve(&p, filtered ? SHAPE(p.g.size[0], p.g.size[1], p.groups) : SHAPE(0), pool->element);
    const char *attrs =
        filtered ? p.g.attrs
                 : FORMAT("%s, 'filterSize': %s", p.g.attrs, geometry_list(&p.g, p.g.size));
    Draft draft = draft_of(&p);
    draft_node(&draft, "y", pool->op, filtered ? "'x', 'filter'" : "'x'", attrs);
    compare(&p, pool->op, attrs, &draft, "",
            pool->element == average ? relative_to_largest(&p.wanted[DX], 1e-6) : EXACTLY);
}

TEST_EACH(pools_of_any_geometry_are_right, DEVICES_AND_LIMITS)
{
    use_engine(row);
    random_seed(row);
    for (int i = 0; i < POOLS_PER_ENGINE; i++)
        check_pool(&POOLS[i % COUNT_OF(POOLS)]);
}

/* Ten million elements of x. The sums stay far below 2^24, so they are exact in any order. */
TEST_EACH(a_filter_gradient_over_ten_million_elements_is_exact, BOTH_DEVICES)
{
    Problem p = {{2, 10, false, {500, 500}, {3, 3}, {2, 2}, {1, 1}, {0, 0}, {250, 250}}, 1, 4, 4};
    solve(&p, SHAPE(3, 3, 4, 4), convolve);
    Draft draft = draft_of(&p);
    draft_node(&draft, "dfilter", "Conv2DBackpropFilter", "'x', 'dy'",
               "'pad': 'same', 'strides': 2, 'filterShape': [3, 3, 4, 4]");
    use_engine(row);
    expect_tensor("dfilter", run_request(draft_json(&draft, "'outputs': ['dfilter']"))->tensor,
                  p.wanted[DFILTER], EXACTLY);
}
