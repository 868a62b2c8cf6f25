/* Carries hand values on in every pattern: in chains, in circles, and two from one. */
#include "tests/graphs/requests.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

/* The values of a step: the carries, a scanned row, a tensor outside, then sums of two of those. */
enum { CARRIES = 4, ROW = CARRIES, OUTSIDE, SUMS, VALUES = SUMS + 2, TRACES = 2, STEPS = 7 };

typedef struct {
    int width, steps;
    int next[CARRIES], terms[VALUES][2], traced[TRACES];
    Tensor starts, rows, outside;
} Wiring;

static Wiring random_wiring(int width)
{
    Wiring w = {width, random_int(1, STEPS),
                .starts = random_whole_tensor(DT_FLOAT32, SHAPE(CARRIES, width)),
                .rows = random_whole_tensor(DT_FLOAT32, SHAPE(STEPS, width)),
                .outside = random_whole_tensor(DT_FLOAT32, SHAPE(width))};
    for (int i = 0; i < CARRIES; i++)
        w.next[i] = random_int(0, VALUES - 1);
    for (int i = SUMS; i < VALUES; i++)
        for (int k = 0; k < 2; k++)
            w.terms[i][k] = random_int(0, i - 1);
    w.traced[0] = random_int(0, VALUES - 1);
    w.traced[1] = (w.traced[0] + random_int(1, VALUES - 1)) % VALUES;
    return w;
}

/* The last carries, then the traces. */
static void simulate(const Wiring *w, Tensor *wanted)
{
    for (int i = 0; i < CARRIES + TRACES; i++)
        wanted[i] =
            tensor_zeros(DT_FLOAT32, i < CARRIES ? SHAPE(w->width) : SHAPE(w->steps, w->width));
    for (int at = 0; at < w->width; at++) {
        float v[VALUES] = {[OUTSIDE] = w->outside.data[at].f};
        for (int i = 0; i < CARRIES; i++)
            wanted[i].data[at] = w->starts.data[i * w->width + at];
        for (int step = 0; step < w->steps; step++) {
            for (int i = 0; i < CARRIES; i++)
                v[i] = wanted[i].data[at].f;
            v[ROW] = w->rows.data[step * w->width + at].f;
            for (int i = SUMS; i < VALUES; i++)
                v[i] = v[w->terms[i][0]] + v[w->terms[i][1]];
            for (int i = 0; i < TRACES; i++)
                wanted[CARRIES + i].data[step * w->width + at].f = v[w->traced[i]];
            for (int i = 0; i < CARRIES; i++)
                wanted[i].data[at].f = v[w->next[i]];
        }
    }
}

static const char *request_for(const Wiring *w)
{
    Draft draft = draft_create(), body = draft_create();
    draft_input(&draft, "starts", w->starts);
    draft_input(&draft, "rows", w->rows);
    draft_input(&draft, "outside", w->outside);
    draft_node(&draft, "start", "Unpack", "'starts'", NULL);
    draft_node(&body, FORMAT("v%d", OUTSIDE), "Identity", "'outside'", NULL);
    for (int i = SUMS; i < VALUES; i++)
        draft_node(&body, FORMAT("v%d", i), "Add",
                   FORMAT("'v%d', 'v%d'", w->terms[i][0], w->terms[i][1]), NULL);
    Text carries = {test_scope};
    for (int i = 0; i < CARRIES; i++)
        text_printf(&carries, "%s'v%d': {'start': 'start:%d', 'next': 'v%d'}", i ? ", " : "", i, i,
                    w->next[i]);
    draft_node(&draft, "loop", "Loop", "",
               FORMAT("'steps': %d, 'carry': {%s}, 'scan': {'v%d': 'rows'}, 'trace': ['v%d', "
                      "'v%d'], 'body': [%s]",
                      w->steps, text_string(&carries), ROW, w->traced[0], w->traced[1],
                      text_string(&body.nodes)));
    return draft_json(&draft, FORMAT("'outputs': ['loop/v0', 'loop/v1', 'loop/v2', 'loop/v3', "
                                     "'loop/trace/v%d', 'loop/trace/v%d']",
                                     w->traced[0], w->traced[1]));
}

/* The widths are unrolled or not, and their rows are aligned for GLES or not. */
TEST_EACH(carries_hand_on_their_values_however_they_are_wired, DEVICES_AND_LIMITS)
{
    static const int widths[] = {1, 3, 64, 65, 1024};
    use_engine(row);
    for (int trial = 0; trial < 40; trial++) {
        Wiring wiring = random_wiring(widths[trial % COUNT_OF(widths)]);
        Tensor wanted[CARRIES + TRACES];
        simulate(&wiring, wanted);
        const Result *got = run_request(request_for(&wiring));
        for (int i = 0; i < COUNT_OF(wanted); i++)
            expect_tensor(FORMAT("trial %d, %s", trial, got[i].name), got[i].tensor, wanted[i],
                          EXACTLY);
    }
}

static int kernels_of_body(int width, const char *body)
{
    const Reply *reply = try_request(FORMAT(
        "{'inputs': {'x': %s}, 'dryRun': true, 'nodes': [{'name': 'loop', 'op': 'Loop', 'attrs': "
        "{'steps': 9, 'carry': {'u': {'start': 'x', 'next': 'next'}}, 'body': [%s]}}]}",
        tensor_json((Tensor[]){tensor_zeros(DT_FLOAT32, SHAPE(width))}, false), body));
    ck_assert_msg(reply, "%s", test_scope->error.message);
    return reply->kernels;
}

TEST_EACH(a_body_of_tiny_tensors_is_one_kernel, BOTH_DEVICES)
{
    const char *body = FIRST(p, Split, "'u'", "'numOrSizeSplits': 2")
        THEN(c, Concat, "'p:1', 'p:0'") THEN(s, Sum, "'c'") THEN(next, Mul, "'c', 's'");
    use_engine(row);
    ck_assert_int_eq(kernels_of_body(row == NATIVE ? 64 : 12, body),
                     1); /* GLES folds longer rows */
    ck_assert_int_gt(kernels_of_body(66, body), 1);
}

// clang-format off
#define OVER(nodes) "{'name': 'loop', 'op': 'Loop', 'attrs': {'steps': 2, 'carry': {'u': {'start': 'x', 'next': 'next'}}, 'body': [" nodes "]}}"
#define LAST "'outputs': ['loop/u']"

static const RequestRow TINY[] = {
    {"a look-up in what the step has made", "'x': [2, 0, 1]", OVER(FIRST(s, Add, "'u', 1") THEN(m, Mod, "'s', 3") THEN(i, Cast, "'m'", "'dtype': 'int32'") THEN(p, Gather, "'m', 'i'") THEN(next, Add, "'p', 's'")), LAST, {"[4, 4, 7]"}},
    {"padding with a value", "'x': [1, 2, 3]", OVER(FIRST(d, Square, "'u'") THEN(p, Pad, "'d'", "'paddings': [[1, 0]], 'constantValue': 5") THEN(s, Slice, "'p'", "'begin': 0, 'size': 3") THEN(next, Add, "'s', 'd'")), LAST, {"[41, 61, 194]"}},
    {"a small product", "'x': [[1, 1], [0, 2]]", OVER(FIRST(next, MatMul, "'u', 'u'")), LAST, {"[[1, 15], [0, 16]]"}},
    {"a scan between the pieces", "'x': [1, 2]", OVER(FIRST(c, Cumsum, "'u'") THEN(both, Concat, "'u', 'c'") THEN(next, Slice, "'both'", "'begin': 1, 'size': 2")), LAST, {"[1, 2]"}},
};
// clang-format on

TEST_EACH(tiny_bodies_give_their_values, DEVICES_AND_LIMITS)
{
    use_engine(row);
    expect_requests(TINY, COUNT_OF(TINY));
}
