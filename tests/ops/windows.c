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

static void check_convolution(int kind)
{
    enum { PLAIN, GROUPED, DEPTHWISE, VOLUMETRIC };
    static const char *const ops[][2] = {
        {"Conv2D", ""}, {"Conv2D", ""}, {"DepthwiseConv2dNative", ""}, {"Conv3D", "V2"}};
    Problem p = {geometry_create(kind == VOLUMETRIC ? 3 : 2, MAY_DILATE | MAY_PUT_CHANNELS_FIRST)};
    p.groups = kind == GROUPED || kind == DEPTHWISE ? random_int(2, 4) : 1;
    p.in = kind == DEPTHWISE ? 1 : random_int(1, 5);
    p.out = random_int(1, kind == PLAIN ? 9 : 4);
    Shape filter = {p.g.rank + 2, {p.g.size[0], p.g.size[1], p.g.size[2]}};
    filter.dim[p.g.rank] = kind == DEPTHWISE ? p.groups : p.in;
    filter.dim[p.g.rank + 1] = kind == DEPTHWISE ? p.out : p.groups * p.out;
    solve(&p, filter, convolve);

    const char *op = ops[kind][0], *version = ops[kind][1];
    Draft draft = draft_of(&p);
    draft_node(&draft, "y", op, "'x', 'filter'", p.g.attrs);
    draft_node(&draft, "dx", FORMAT("%sBackpropInput%s", op, version), "'dy', 'filter'",
               FORMAT("%s, 'inputShape': %s", p.g.attrs, shape_text(test_scope, &p.x.shape)));
    draft_node(&draft, "dfilter", FORMAT("%sBackpropFilter%s", op, version), "'x', 'dy'",
               FORMAT("%s, 'filterShape': %s", p.g.attrs, shape_text(test_scope, &filter)));
    compare(&p, op, p.g.attrs, &draft, ", 'dx', 'dfilter'", EXACTLY);
}

TEST_EACH(convolutions_of_any_geometry_are_exact, ENGINES)
{
    use_engine(row);
    random_seed(row);
    for (int i = 0; i < CONVOLUTIONS_PER_ENGINE; i++)
        check_convolution(i % 4);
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

TEST_EACH(pools_of_any_geometry_are_right, MINIMUM_LIMITS + 1)
{
    use_engine(row);
    random_seed(row);
    for (int i = 0; i < POOLS_PER_ENGINE; i++)
        check_pool(&POOLS[i % COUNT_OF(POOLS)]);
}

/* Ten million elements of x. The sums stay far below 2^24, so they are exact in any order. */
TEST(a_filter_gradient_over_ten_million_elements_is_exact)
{
    Problem p = {{2, 10, false, {500, 500}, {3, 3}, {2, 2}, {1, 1}, {0, 0}, {250, 250}}, 1, 4, 4};
    solve(&p, SHAPE(3, 3, 4, 4), convolve);
    Draft draft = draft_of(&p);
    draft_node(&draft, "dfilter", "Conv2DBackpropFilter", "'x', 'dy'",
               "'pad': 'same', 'strides': 2, 'filterShape': [3, 3, 4, 4]");
    use_engine(DEFAULT_ENGINE);
    expect_tensor("dfilter", run_request(draft_json(&draft, "'outputs': ['dfilter']"))->tensor,
                  p.wanted[DFILTER], EXACTLY);
}
