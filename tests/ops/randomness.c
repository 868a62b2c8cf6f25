/* The statistics of the random ops. Those that could fail by chance are taken with a seed. */
#include "tests/support/runner.h"
#include "tests/support/test.h"

#include <math.h>

enum { SAMPLES = 1 << 16, FEW = 8 };

static const struct {
    const char *op, *inputs, *size;
} OPS[] = {
    {"RandomUniform", "", "shape"},
    {"RandomStandardNormal", "", "shape"},
    {"Multinomial", "'logits'", "numSamples"},
};

/* Two nodes, y and z, with equal attrs. */
static const Result *draw(int op, int count, const char *seed, const char *fields)
{
    Draft draft = draft_create();
    draft_input(&draft, "logits", tensor_zeros(DT_FLOAT32, SHAPE(100)));
    const char *attrs = FORMAT("'%s': %d%s", OPS[op].size, count, seed);
    draft_node(&draft, "y", OPS[op].op, OPS[op].inputs, attrs);
    draft_node(&draft, "z", OPS[op].op, OPS[op].inputs, attrs);
    return run_request(draft_json(&draft, fields));
}

static const Word *few(int op, const char *seed, int node)
{
    return draw(op, FEW, seed, "'outputs': ['y', 'z']")[node].tensor.data;
}

static bool same(const Word *a, const Word *b)
{
    for (int i = 0; i < FEW; i++)
        if (a[i].bits != b[i].bits)
            return false;
    return true;
}

TEST_EACH(a_seed_repeats_and_nothing_else_does, COUNT_OF(OPS))
{
    use_engine(DEFAULT_ENGINE);
    const Word *seeded = few(row, ", 'seed': 0", 0);
    ck_assert(!same(seeded, few(row, ", 'seed': 0.5", 0)));
    ck_assert(!same(few(row, "", 0), few(row, "", 0)));
    const Result *pair = draw(row, FEW, "", "'outputs': ['y', 'z']");
    ck_assert(!same(pair[0].tensor.data, pair[1].tensor.data));
    use_engine(DEFAULT_ENGINE);
    ck_assert(same(seeded, few(row, ", 'seed': 0", 0)));
}

TEST(numbers_without_a_seed_differ_after_a_restart)
{
    use_engine(DEFAULT_ENGINE);
    const Word *before = few(0, "", 0);
    use_engine(DEFAULT_ENGINE);
    ck_assert(!same(before, few(0, "", 0)));
}

TEST_EACH(each_step_of_a_loop_draws_anew_with_or_without_a_seed, COUNT_OF(OPS))
{
    use_engine(DEFAULT_ENGINE);
    for (int seeded = 0; seeded < 2; seeded++) {
        const Word *trace = draw(row, FEW, seeded ? ", 'seed': 3" : "",
                                 "'outputs': [], 'iterate': {'steps': 2, 'trace': ['y']}")
                                ->tensor.data;
        ck_assert(!same(trace, trace + FEW));
    }
}

/* `moments` are the true means of x, x^2 and so on to x^4, and five standard errors are allowed. */
static void check_moments(const char *label, const Tensor *x, const double *moments)
{
    size_t count = tensor_words(x);
    double sums[2] = {0}, neighbours = 0, variance = moments[1] - moments[0] * moments[0];
    for (size_t i = 0; i < count; i++) {
        sums[0] += tensor_at(x, i);
        sums[1] += pow(tensor_at(x, i), 2);
        neighbours += (tensor_at(x, i) - moments[0]) * (tensor_at(x, (i + 1) % count) - moments[0]);
    }
    for (int k = 0; k < 2; k++)
        EXPECT(fabs(sums[k] / (double)count - moments[k]) <=
                   5 * sqrt((moments[2 * k + 1] - moments[k] * moments[k]) / (double)count),
               "%s: moment %d is %g", label, k + 1, sums[k] / (double)count);
    EXPECT(fabs(neighbours) <= 5 * variance * sqrt((double)count), "%s: neighbours correlate",
           label);
}

static const double MOMENTS[][4] = {{1 / 2.0, 1 / 3.0, 1 / 4.0, 1 / 5.0}, {0, 1, 0, 3}};

TEST_EACH(the_moments_are_right_across_elements_and_for_the_first_across_steps, COUNT_OF(MOMENTS))
{
    use_engine(DEFAULT_ENGINE);
    Tensor x = draw(row, SAMPLES, ", 'seed': 0", "'outputs': ['y']")->tensor;
    check_moments("elements", &x, MOMENTS[row]);
    for (int i = 0; row == 0 && i < SAMPLES; i++)
        EXPECT(x.data[i].f >= 0 && x.data[i].f < 1, "a uniform number is %g", x.data[i].f);
    x = draw(row, 1, ", 'seed': 0", "'outputs': [], 'iterate': {'steps': 2000, 'trace': ['y']}")
            ->tensor;
    check_moments("steps", &x, MOMENTS[row]);
}

TEST_EACH(classes_are_drawn_as_often_as_they_are_likely, DEVICES_AND_LIMITS)
{
    static const double chances[][4] = {{0.125, 0, 0.375, 0.5}, {0.5, 0.25, 0.25, 0}};
    Tensor logits = tensor_zeros(DT_FLOAT32, SHAPE(2, 4));
    for (int i = 0; i < 8; i++)
        logits.data[i].f = (float)(100 + log(chances[i / 4][i % 4]));
    Draft draft = draft_create();
    draft_input(&draft, "logits", logits);
    draft_node(&draft, "y", "Multinomial", "'logits'",
               FORMAT("'numSamples': %d, 'seed': 1", SAMPLES));
    use_engine(row);
    const Word *draws = run_request(draft_json(&draft, "'outputs': ['y']"))->tensor.data;
    for (int i = 0; i < 8; i++) {
        double chance = chances[i / 4][i % 4], count = 0;
        for (int k = 0; k < SAMPLES; k++)
            count += draws[i / 4 * SAMPLES + k].i == i % 4;
        EXPECT(fabs(count - chance * SAMPLES) <= 5 * sqrt(chance * (1 - chance) * SAMPLES),
               "a class of chance %g was drawn %g times in %d", chance, count, SAMPLES);
    }
}
