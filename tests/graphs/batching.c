/* Requests that wait together share a run, and each still gets what it would have got alone. */
#include "server/api/request_read.h"
#include "tests/graphs/generate.h"
#include "tests/graphs/requests.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

#include <unistd.h>

/* After STEADY runs a plan is batched. A crowd fills the wide batch and part of the narrow one. */
enum { STEADY = 32, WIDE = 16, CROWD = WIDE + 3 };

/* The body of one member of a crowd. */
typedef const char *Body(int member);

static const char *whole(Shape shape)
{
    Tensor tensor = random_whole_tensor(DT_FLOAT32, shape);
    return tensor_json(&tensor, false);
}

static void run_alone(Model *model, const char *const *bodies, int count, Job **jobs)
{
    for (int i = 0; i < count; i++) {
        jobs[i] = prepare_job(model, bodies[i]);
        run_together(&jobs[i], 1);
    }
}

/* Returns how many of them shared a run. */
static int run_crowd(Job *const *jobs, int count)
{
    uint64_t before = device_status().batched;
    run_together(jobs, count);
    return (int)(device_status().batched - before);
}

static void make_steady(Model *model, const char *body)
{
    Job *job;
    for (int i = 0; i < STEADY; i++)
        run_alone(model, &body, 1, &job);
}

static void expect_same(int member, const Job *got, const Job *wanted, double rounding)
{
    const char *label = FORMAT("member %d", member);
    expect_error(label, &got->error, wanted->error.code, wanted->error.path, wanted->error.message);
    for (int i = 0; !got->error.code && !wanted->error.code && i < wanted->reply.result_count;
         i++) {
        const Result *result = &wanted->reply.results[i];
        expect_tensor(FORMAT("%s, %s", label, result->name), got->reply.results[i].tensor,
                      result->tensor, relative_to_largest(&result->tensor, rounding));
    }
}

/* The members run one by one and then all at once. Returns how many shared a run. */
static int compare_crowd(Model *model, Body *body, int count, double rounding, Job **together)
{
    const char **bodies = NEW(test_scope, const char *, count);
    Job **alone = NEW(test_scope, Job *, count);
    for (int i = 0; i < count; i++)
        bodies[i] = body(i);
    run_alone(model, bodies, count, alone);
    for (int i = 0; i < count; i++)
        together[i] = prepare_job(model, bodies[i]);
    int batched = run_crowd(together, count);
    for (int i = 0; i < count; i++)
        expect_same(i, together[i], alone[i], rounding);
    return batched;
}

static int compare_steady_crowd(Model *model, Body *body, Job *jobs[CROWD])
{
    make_steady(model, body(0));
    return compare_crowd(model, body, CROWD, 0, jobs);
}

// clang-format off
#define LOSS FIRST(p, MatMul, "'x', 'w'") THEN(squares, Square, "'p'") THEN(loss, Mean, "'squares'")

static const char *training(int member)
{
    (void)member;
    return FORMAT("{'inputs': {'x': %s, 'w': %s}, 'nodes': [" LOSS "], 'gradients': {'of': 'loss', 'wrt': ['x', 'w']}}",
                  whole(SHAPE(4, 3)), whole(SHAPE(3, 2)));
}

/* Results that depend on no input, that are an input, and that are empty. */
static const char *trivia(int member)
{
    return FORMAT("{'inputs': {'x': [%d, 1], 'none': []}, 'nodes': [" FIRST(r, Range, "", "'start': 0, 'stop': 5")
                  THEN(c, Neg, "[1, 2, 3]") "], 'outputs': ['r', 'none', 'x', 'c']}", member);
}

static const char *constants(int member)
{
    return FORMAT("{'inputs': {'unused': %d}, 'nodes': [" FIRST(c, Cumsum, "[1, 2, 3]") "]}", member);
}

/* One member of each batch has an index out of range, and each a different one. */
static const char *lookup(int member)
{
    return FORMAT("{'inputs': {'x': %s, 'i': [%d, 1]}, 'nodes': [" FIRST(y, Gather, "'x', 'i'") "], 'gradients': {'of': 'y', 'wrt': 'x'}}",
                  whole(SHAPE(3, 2)), member % WIDE == 1 ? 3 + member : member % 3);
}

static const char *looping(int member)
{
    return FORMAT("{'inputs': {'x': %d}, 'nodes': [" FIRST(next, Mul, "'x', 2") THEN(done, Greater, "'next', 20") "],"
                  "'iterate': {'steps': 9, 'carry': {'x': 'next'}, 'until': 'done', 'trace': ['x']}}", member);
}

static const char *staged(int member)
{
    return FORMAT("{'inputs': {'x': [%d, 1, 2]}, 'nodes': [" FIRST(u, Unique, "'x'") "]}", member);
}

#define STORED "{'inputs': {'x': {'dtype': 'float32', 'shape': [4, 3]}, 'v': [[1, 2, 3], [-1, 0, 2]]}," \
    "'nodes': [" FIRST(w, Transpose, "'v'") "," LOSS "]}"

static const char *on_the_model(int member)
{
    (void)member;
    return FORMAT("{'inputs': {'x': %s}, 'outputs': ['loss', 'w'], 'gradients': {'of': 'loss', 'wrt': ['x', 'v']}}", whole(SHAPE(4, 3)));
}

#define NOISE "{'nodes': [" FIRST(y, RandomUniform, "", "'shape': [8]%s") "]}"
#define HURRIED "{'inputs': {'x': %d}, 'nodes': [" FIRST(y, Neg, "'x'") "], 'timeoutMs': %d}"
// clang-format on

TEST(each_member_of_a_batch_gets_its_own_answer)
{
    Body *const bodies[] = {training, trivia, constants};
    use_engine(DISCRETE);
    for (int i = 0; i < COUNT_OF(bodies); i++) {
        Job *jobs[CROWD];
        ck_assert_int_eq(compare_steady_crowd(NULL, bodies[i], jobs), CROWD);
        ck_assert_int_eq(jobs[0]->error.code, 0);
    }
}

TEST(a_bad_index_fails_only_its_own_request)
{
    use_engine(DISCRETE);
    Job *jobs[CROWD];
    ck_assert_int_eq(compare_steady_crowd(NULL, lookup, jobs), CROWD);
    for (int i = 0; i < CROWD; i++)
        ck_assert_int_eq(jobs[i]->error.code, i % WIDE == 1 ? ERR_INVALID_VALUE : 0);
}

TEST(requests_on_a_model_share_its_weights_but_not_their_gradients)
{
    Engine *engine = use_engine(DISCRETE);
    Exchange put = {test_scope, .body = requote(STORED), .body_length = strlen(STORED)};
    Model *model =
        model_compose(engine, test_scope, request_read(&put, NULL, true), &(FileContents){0});
    Job *jobs[CROWD];
    ck_assert_int_eq(compare_steady_crowd(model, on_the_model, jobs), CROWD);
    ck_assert_int_eq(jobs[0]->error.code, 0);
}

static const char *mixed(int member)
{
    Body *const bodies[] = {training, looping, lookup, staged};
    return bodies[member % COUNT_OF(bodies)](member);
}

TEST(plans_that_are_mixed_in_the_queue_are_kept_apart)
{
    enum { PLANS = 4, EACH = 7 };
    use_engine(DISCRETE);
    Job *jobs[PLANS * EACH];
    /* At first batches only overlap. Loops and stages never share a run. */
    ck_assert_int_eq(compare_crowd(NULL, mixed, PLANS * EACH, 0, jobs), 0);
    for (int i = 0; i < PLANS; i++)
        make_steady(NULL, mixed(i));
    ck_assert_int_eq(compare_crowd(NULL, mixed, PLANS * EACH, 0, jobs), 2L * EACH);
}

TEST_EACH(lanes_draw_the_same_numbers_only_with_a_seed, 2)
{
    const char *body = FORMAT(NOISE, row ? ", 'seed': 7" : "");
    use_engine(DISCRETE);
    make_steady(NULL, body);
    Job *jobs[1 + CROWD];
    run_alone(NULL, &body, 1, jobs);
    for (int i = 1; i <= CROWD; i++)
        jobs[i] = prepare_job(NULL, body);
    ck_assert_int_eq(run_crowd(jobs + 1, CROWD), CROWD);
    for (int i = 1; i <= CROWD; i++) {
        ck_assert_int_eq(jobs[i]->error.code, 0);
        for (int k = 0; k < i; k++) {
            const Tensor *a = &jobs[i]->reply.results->tensor, *b = &jobs[k]->reply.results->tensor;
            bool same = !memcmp(a->data, b->data, tensor_words(a) * sizeof(Word));
            EXPECT(same == row, "members %d and %d", k, i);
        }
    }
}

/* The requests share their timeout, so the late one is prepared that long before the others.
 * The queue refuses it, so the others lose nothing. */
TEST(a_passed_deadline_fails_only_its_own_request)
{
    enum { TIMEOUT_MS = 4000, LATE = 2 };
    use_engine(DISCRETE);
    make_steady(NULL, FORMAT(HURRIED, 0, TIMEOUT_MS));
    Job *jobs[CROWD], *late = prepare_job(NULL, FORMAT(HURRIED, LATE, TIMEOUT_MS));
    sleep(TIMEOUT_MS / 1000);
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < CROWD; i++)
            jobs[i] =
                i == LATE && !round ? late : prepare_job(NULL, FORMAT(HURRIED, i, TIMEOUT_MS));
        ck_assert_int_eq(run_crowd(jobs, CROWD), round ? CROWD : WIDE);
        for (int i = 0; i < CROWD; i++) {
            ck_assert_int_eq(jobs[i]->error.code, jobs[i] == late ? ERR_DEADLINE : 0);
            if (jobs[i] != late)
                expect_tensor("y", jobs[i]->reply.results->tensor, tensor_from(FORMAT("%d", -i)),
                              EXACTLY);
        }
    }
}

static int graph_seed;

static const char *random_graph(int member)
{
    return random_request((uint64_t)graph_seed, member);
}

TEST(random_graphs_give_the_same_in_lanes)
{
    enum { SEEDS = 4, FEW = 3 };
    use_engine(DISCRETE);
    for (graph_seed = 0; graph_seed < SEEDS; graph_seed++) {
        Job *jobs[FEW];
        make_steady(NULL, random_graph(0));
        ck_assert_int_eq(compare_crowd(NULL, random_graph, FEW, 4e-6, jobs), FEW);
    }
}
