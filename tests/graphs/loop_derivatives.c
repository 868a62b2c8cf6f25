/* Derivatives through loops. A random loop must agree with the same steps written out. */
#include "tests/graphs/requests.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

#include <math.h>

enum { WIDTH = 3, BODY_NODES = 5, MOST_STEPS = 3, MOST_NAMES = 24 };

/* A loop over two carries of shape [1, WIDTH]. Its nodes name earlier values by their numbers: the
 * carries, the scanned row, then those before them. A node without an op is a loop inside. */
typedef struct RandomLoop {
    int steps;
    bool stops; /* after its second step */
    struct {
        const char *op;
        int a, b; /* -1 for the matrix w, and -2 for the vector c */
        const struct RandomLoop *inner;
    } nodes[BODY_NODES];
    int next[2], traced;
} RandomLoop;

static const RandomLoop *random_loop(int depth)
{
    static const char *const ops[] = {"Add", "Mul", "Sub", "Tanh", "Sin", "MatMul", "Softmax"};
    RandomLoop *loop = NEW(test_scope, RandomLoop, 1);
    *loop = (RandomLoop){random_int(1, MOST_STEPS), random_int(0, 2) == 0};
    for (int i = 0; i < BODY_NODES; i++) {
        const char *op = RANDOM_CHOICE(ops);
        loop->nodes[i].op = depth && i == 2 ? NULL : op;
        loop->nodes[i].inner = depth && i == 2 ? random_loop(depth - 1) : NULL;
        loop->nodes[i].a = random_int(i, 2 + i);
        loop->nodes[i].b = !strcmp(op, "MatMul") && !loop->nodes[i].inner ? -1
                           : random_int(0, 3)                             ? random_int(0, 2 + i)
                                                                          : -2;
    }
    loop->next[0] = 2 + BODY_NODES;
    loop->next[1] = random_int(0, 2 + BODY_NODES);
    loop->traced = random_int(0, 2 + BODY_NODES);
    return loop;
}

typedef const char *Writer(Draft *draft, const RandomLoop *loop, const char *name, const char *u,
                           const char *v);

/* Each writer returns the name of last u + last v + the sum of the trace. */
static void write_step(Draft *draft, const RandomLoop *loop, const char *prefix, const char **names,
                       Writer *write)
{
    for (int i = 0; i < BODY_NODES; i++) {
        const char *op = loop->nodes[i].op, *name = FORMAT("%s.%d", prefix, i);
        int second = loop->nodes[i].b;
        const char *a = names[loop->nodes[i].a], *b = second >= 0    ? names[second]
                                                      : second == -1 ? "w"
                                                                     : "c";
        if (op)
            draft_node(draft, name, op,
                       is_one_of(op, "Tanh Sin Softmax") ? FORMAT("'%s'", a)
                                                         : FORMAT("'%s', '%s'", a, b),
                       NULL);
        names[3 + i] = op ? name : write(draft, loop->nodes[i].inner, name, a, b);
    }
}

static const char *write_unrolled(Draft *draft, const RandomLoop *loop, const char *name,
                                  const char *u, const char *v)
{
    Text terms = {test_scope};
    for (int step = 0; step < MIN(loop->steps, loop->stops ? 2 : MOST_STEPS); step++) {
        const char *prefix = FORMAT("%s#%d", name, step), *names[MOST_NAMES] = {u, v, prefix};
        draft_node(draft, prefix, "Gather", FORMAT("'rows', %d", step), NULL);
        write_step(draft, loop, prefix, names, write_unrolled);
        text_printf(&terms, "'%s', ", names[loop->traced]);
        u = names[loop->next[0]];
        v = names[loop->next[1]];
    }
    draft_node(draft, name, "AddN", FORMAT("%s'%s', '%s'", text_string(&terms), u, v), NULL);
    return name;
}

static const char *write_loop(Draft *draft, const RandomLoop *loop, const char *name, const char *u,
                              const char *v)
{
    const char *names[MOST_NAMES] = {FORMAT("%s.u", name), FORMAT("%s.v", name),
                                     FORMAT("%s.row", name)},
               *whole = FORMAT("%s.loop", name), *total = FORMAT("%s.total", name);
    Draft body = draft_create();
    write_step(&body, loop, name, names, write_loop);
    /* The count reads u, so that a batch of loops must let each stop by itself. */
    draft_node(&body, "size", "Max", FORMAT("'%s'", names[0]), NULL);
    draft_node(&body, "finite", "IsFinite", "'size'", NULL);
    draft_node(&body, "counted", "Add", "'count', 'finite'", NULL);
    draft_node(&body, "done", "Equal", "'counted', 2", NULL);
    draft_node(draft, whole, "Loop", "",
               FORMAT("'steps': %d, 'until': %s, 'scan': {'%s': 'rows'}, 'trace': ['%s'], "
                      "'carry': {'%s': {'start': '%s', 'next': '%s'}, "
                      "'%s': {'start': '%s', 'next': '%s'}, "
                      "'count': {'start': 0, 'next': 'counted'}}, 'body': [%s]",
                      loop->steps, loop->stops ? "'done'" : "null", names[2], names[loop->traced],
                      names[0], u, names[loop->next[0]], names[1], v, names[loop->next[1]],
                      text_string(&body.nodes)));
    draft_node(draft, total, "Sum", FORMAT("'%s/trace/%s'", whole, names[loop->traced]),
               "'axis': 0");
    draft_node(draft, name, "AddN",
               FORMAT("'%s', '%s/%s', '%s/%s'", total, whole, names[0], whole, names[1]), NULL);
    return name;
}

static const Reply *derivatives_of(const RandomLoop *loop, Writer *write, int seed, bool second)
{
    random_seed((uint64_t)seed);
    Draft draft = draft_create();
    draft_input(&draft, "u", random_tensor(SHAPE(1, WIDTH)));
    draft_input(&draft, "c", random_tensor(SHAPE(1, WIDTH)));
    draft_input(&draft, "w", random_tensor(SHAPE(WIDTH, WIDTH)));
    draft_input(&draft, "rows", random_tensor(SHAPE(MOST_STEPS, 1, WIDTH)));
    draft_node(&draft, "y", "Sin", FORMAT("'%s'", write(&draft, loop, "top", "u", "c")), NULL);
    draft_node(&draft, "g", "Grad", "'y', ['w', 'u', 'c', 'rows']", NULL);
    draft_node(&draft, "forward", "Jvp", "'y', ['u', 'w'], ['c', 'w']", NULL);
    draft_node(&draft, "hessian", "Jacobian", "'g:1', ['w', 'rows']", NULL);
    const Reply *reply =
        try_request(draft_json(&draft, second ? "'outputs': ['forward', 'hessian', 'hessian:1']"
                                              : "'outputs': ['y', 'g', 'g:1', 'g:2', 'g:3']"));
    ck_assert_msg(reply, "seed %d: %s", seed, test_scope->error.message);
    return reply;
}

TEST_EACH(a_random_loop_has_the_derivatives_of_its_steps_written_out, 3)
{
    static const Variant variants[] = {DEFAULT_ENGINE, NATIVE, CAREFUL};
    use_engine(variants[row]);
    for (int seed = row; seed < 12; seed += COUNT_OF(variants)) {
        if (!in_sample(seed / COUNT_OF(variants), 4))
            continue;
        random_seed((uint64_t)seed);
        const RandomLoop *loop = random_loop(seed / 2 % 2);
        for (int second = 0; second < 2; second++) {
            const Reply *got = derivatives_of(loop, write_loop, seed, second),
                        *wanted = derivatives_of(loop, write_unrolled, seed, second);
            for (int i = 0; i < got->result_count; i++)
                expect_tensor(FORMAT("seed %d, %s", seed, got->results[i].name),
                              got->results[i].tensor, wanted->results[i].tensor,
                              relative_to_largest(&wanted->results[i].tensor, 1e-4));
        }
    }
}

// clang-format off
#define LOOP(attrs, body) THEN(l, Loop, "", attrs ", 'body': [" body "]")
#define CARRY_U(start) "'carry': {'u': {'start': '" #start "', 'next': 'v'}}"
#define ONE FIRST(one, Identity, "1")
#define SUM_OF_ROWS ONE LOOP("'scan': {'f': 'x'}, 'carry': {'u': {'start': 0.1, 'next': 'v'}}", FIRST(v, Add, "'u', 'f'"))

static const RequestRow IN_FLOAT64 = {"a literal start keeps all its digits", "'x': " TYPED(float64, [1, 3]), SUM_OF_ROWS, "'outputs': ['l']", {TYPED(float64, 4.1)}};

static const RequestRow ROWS[] = {
    {"a derivative in the body holds the carries fixed", "'x': 2, 'k': 3",
     ONE LOOP("'steps': 2, " CARRY_U(x), FIRST(e, Mul, "'k', 'u'") THEN(e2, Square, "'e'") THEN(v, Grad, "'e2', 'k'")),
     "'outputs': ['l/u'], 'gradients': {'of': 'l/u', 'wrt': ['x', 'k']}", {"3456", "6912", "3456"}},
    {"a derivative in the body passes through the nodes outside", "'x': 3",
     FIRST(y, Square, "'x'") LOOP("'steps': 2, " CARRY_U(x), FIRST(e, Mul, "'y', 'u'") THEN(v, Grad, "'e', 'x'")), "'outputs': ['l/u']", {"108"}},
    {"a carry is a constant behind StopGradient", "'x': 3",
     ONE LOOP("'steps': 2, " CARRY_U(x), FIRST(s, StopGradient, "'u'") THEN(v, Mul, "'s', 'u'")), "'gradients': {'of': 'l/u', 'wrt': 'x'}", {"81", "27"}},
    {"a row that plays no part has no gradient, whatever its slope", "'x': [4, 0], 'z': 0",
     FIRST(r, Sqrt, "'x'") LOOP("'steps': 1, 'scan': {'f': 'r'}, " CARRY_U(z), FIRST(v, Add, "'u', 'f'")),
     "'gradients': {'of': 'l/u', 'wrt': 'x'}", {"2", "[0.25, 0]"}},
    {"nor has an update that is dropped", "'x': 1",
     ONE LOOP("'steps': 2, 'trace': 'u', " CARRY_U(x), FIRST(r, Sqrt, "'u'") THEN(v, Sub, "'r', 1")),
     "'outputs': ['l/trace/u'], 'gradients': {'of': 'l/trace/u', 'wrt': 'x'}", {"[1, 0]", "1.5"}},
    {"a literal start takes the shape of its next value", "'x': [[1, 2], [3, 4]]", SUM_OF_ROWS,
     "'gradients': {'of': 'l/u', 'wrt': 'x'}", {"[4.1, 6.1]", "[[1, 1], [1, 1]]"}},
    {"a next value may be a literal", "", ONE LOOP("'steps': 2, 'trace': 'u', 'carry': {'u': {'start': 0, 'next': 7}}", ""), "'outputs': ['l', 'l:1']", {"7", "[0, 7]"}},
    {"each step draws other random numbers", "",
     ONE LOOP("'steps': 2, 'trace': 'v'", FIRST(v, RandomUniform, "", "'shape': []")) THEN(most, Max, "'l/trace/v'") THEN(least, Min, "'l/trace/v'") THEN(y, Less, "'least', 'most'"),
     "'outputs': ['y']", {"true"}},
    {"gradients pass through the steps of iterate", "'x': 2, 'k': 3", FIRST(next, Mul, "'x', 'k'"),
     "'gradients': {'of': 'next', 'wrt': ['x', 'k']}, 'iterate': {'steps': 3, 'carry': {'x': 'next'}}", {"54", "3", "54"}, 3},
    {"and through those that ran before it stopped", "'x': 2, 'k': 3", FIRST(next, Mul, "'x', 'k'") THEN(y, Square, "'x'") THEN(done, Greater, "'next', 20"),
     "'outputs': ['y'], 'gradients': {'of': 'y', 'wrt': 'k', 'dy': 2}, 'iterate': {'steps': 9, 'until': 'done', 'carry': {'x': 'next'}}", {"324", "864"}, 3},
    {"a wrt that differs between the steps of iterate is refused", "'x': 2", FIRST(h, Neg, "'x'") THEN(next, Square, "'h'"),
     "'gradients': {'of': 'next', 'wrt': 'h'}, 'iterate': {'steps': 3, 'carry': {'x': 'next'}}", .error = ERR_INVALID_REQUEST, "/gradients/wrt"},
};
// clang-format on

TEST_EACH(derivatives_in_and_through_loops_have_their_values, BOTH_DEVICES)
{
    use_engine(row);
    expect_requests(ROWS, COUNT_OF(ROWS));
    expect_requests(&IN_FLOAT64, row == NATIVE);
}

/* u = k u for 2,046 numbers. From about 8,200 steps on, their carries are too many to keep. */
static const Reply *decay(int steps, int stop)
{
    const Reply *reply = try_request(FORMAT(
        "{'defaultFloat': 'float64', 'inputs': {'k': 0.9999, "
        "'x': 1}, 'nodes': [" // clang-format off
        FIRST(start, BroadcastTo, "'x'", "'shape': [2046]")
        LOOP("'steps': %d, 'until': %s, 'trace': 'i', 'carry': {'u': {'start': 'start', 'next': 'v'}, 'i': {'start': 1, 'next': 'j'}}",
             FIRST(v, Mul, "'u', 'k'") THEN(j, Add, "'i', 1") THEN(done, Equal, "'i', %d"))
        THEN(y, Mean, "'l/u'") THEN(last, Max, "'l/trace/i'") // clang-format on
        "], 'outputs': ['y', 'l/steps', 'last'], 'gradients': "
        "{'of': 'y', 'wrt': ['k', 'x']}}",
        steps, stop ? "'done'" : "null", stop));
    ck_assert_msg(reply, "%s", test_scope->error.message);
    return reply;
}

TEST_EACH(a_long_loop_recomputes_its_steps_for_the_same_gradient, 4)
{
    static const int steps[][2] = {{8000, 0}, {8464, 0}, {8203, 0}, {1000000, 2500}};
    use_engine(NATIVE);
    int ran = steps[row][1] ? steps[row][1] : steps[row][0];
    const Reply *reply = decay(steps[row][0], steps[row][1]);
    double k = 0.9999, wanted[] = {pow(k, ran), ran, ran, ran * pow(k, ran - 1), pow(k, ran)};
    for (int i = 0; i < COUNT_OF(wanted); i++)
        ck_assert_double_eq_tol(tensor_at(&reply->results[i].tensor, 0) / wanted[i], 1, 1e-10);
    ck_assert_int_eq(reply->bytes > 100 << 20, row == 0);
    ck_assert_int_le(reply->kernels, 60);
}
