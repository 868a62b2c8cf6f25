/* Symbolic indices, against the same arithmetic on plain integers. */
#include "engine/compile/emit/index.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

#include <stdlib.h>

enum { ARGUMENTS = 3, STEPS = 12, MAX_NAMES = 256 };

/* Runs the generated text, in which v0, v1... are declared and a0, a1... are given. */
typedef struct {
    const char *at;
    int64_t given[ARGUMENTS], declared[MAX_NAMES];
} Machine;

static bool skip(Machine *m, const char *token)
{
    m->at += strspn(m->at, " \n");
    bool found = !strncmp(m->at, token, strlen(token));
    m->at += found ? strlen(token) : 0;
    return found;
}

static int64_t read_number(Machine *m)
{
    char *end;
    int64_t number = strtoll(m->at, &end, 10);
    m->at = end;
    return number;
}

static int64_t read_sum(Machine *m)
{
    int64_t total = 0;
    do {
        int64_t term = skip(m, "a")   ? m->given[read_number(m)]
                       : skip(m, "v") ? m->declared[read_number(m)]
                                      : read_number(m);
        total += skip(m, "*") ? term * read_number(m) : term;
    } while (skip(m, "+"));
    return total;
}

static void run_declarations(Machine *m, Code *code)
{
    for (m->at = text_string(&code->text); skip(m, "int v"); skip(m, "u);")) {
        int64_t name = read_number(m);
        skip(m, "= to_int(to_uint(");
        uint32_t dividend = (uint32_t)read_sum(m);
        bool rest = skip(m, ") %") || !skip(m, ") /");
        int64_t divisor = read_number(m);
        m->declared[name] = rest ? dividend % divisor : dividend / divisor;
    }
    EXPECT(!*m->at, "cannot run \"%s\"", m->at);
}

typedef struct {
    const Index *index;
    int64_t value;
} Tracked;

static Tracked random_step(Code *code, Tracked a, Tracked b)
{
    static const int factors[] = {1, 2, 3, 4, 6, 8, 12, -1, -4}, divisors[] = {1, 2, 3, 4, 6, 12};
    int factor = RANDOM_CHOICE(factors), divisor = RANDOM_CHOICE(divisors);
    int term = random_int(-3, 5), choice = random_int(0, 3);
    /* A negative index is out of range, and nothing uses the parts of one. */
    if (choice == 0 || a.value < 0)
        return (Tracked){index_add(code, a.index, factor, b.index), a.value + factor * b.value};
    if (choice == 1)
        return (Tracked){index_affine(code, factor, a.index, term), factor * a.value + term};
    Division division = index_divide(code, a.index, divisor);
    return choice == 2 ? (Tracked){division.quotient, a.value / divisor}
                       : (Tracked){division.rest, a.value % divisor};
}

static void check_index(Machine *m, Code *code, Tracked tracked, int trial)
{
    const char *text = index_text(code, tracked.index);
    run_declarations(m, code);
    m->at = text;
    int64_t value = read_sum(m);
    Range range = index_range(tracked.index);
    int lane = index_lane(tracked.index);
    EXPECT(value == tracked.value, "trial %d: %s is %ld, wanted %ld, after\n%s", trial, text,
           (long)value, (long)tracked.value, text_string(&code->text));
    EXPECT(value >= range.least && value <= range.greatest, "trial %d: range of %s", trial, text);
    EXPECT(lane < 0 || lane == (value & 3), "trial %d: lane of %s", trial, text);
}

TEST(simplified_indices_keep_their_values_ranges_and_lanes)
{
    for (int trial = 0; trial < 10000; trial++) {
        Scope *scope = scope_child(test_scope);
        Code code = code_create(scope);
        Machine machine = {0};
        Tracked made[STEPS];
        for (int i = 0; i < ARGUMENTS; i++) {
            int greatest = random_int(0, 1 << random_int(1, 6));
            machine.given[i] = made[i].value = random_int(0, greatest);
            made[i].index = index_variable(&code, FORMAT("a%d", i), (Range){0, greatest});
        }
        for (int i = ARGUMENTS; i < STEPS; i++) {
            Tracked a = made[random_int(i - 2, i - 1)];
            made[i] = random_step(&code, a, made[random_int(0, i - 1)]);
            /* Larger ones may wrap by design. */
            if (index_range(made[i].index).greatest - index_range(made[i].index).least > 1 << 26)
                made[i] = made[0];
            check_index(&machine, &code, made[i], trial);
        }
        scope_free(scope);
    }
}

TEST(unravelling_and_ravelling_cancel_without_a_division)
{
    Code code = code_create(test_scope);
    Shape shape = SHAPE(1, 3, 5, 1, 7);
    const Index *position = index_variable(&code, "p", (Range){0, 104}), *axes[MAX_AXES];
    index_unravel(&code, position, &shape, axes);
    for (int axis = 0; axis < shape.rank; axis++)
        ck_assert(index_within(axes[axis], shape.dim[axis]));
    ck_assert_ptr_eq(index_ravel(&code, axes, &shape), position);
    ck_assert_uint_eq(code.text.length, 0);
}

TEST(a_lane_stays_known_through_a_division_by_a_multiple_of_four)
{
    Code code = code_create(test_scope);
    const Index *item = index_variable(&code, "i", (Range){0, 99});
    ck_assert_int_eq(index_lane(index_divide(&code, index_affine(&code, 4, item, 1), 12).rest), 1);
    ck_assert_int_eq(index_lane(item), -1);
}

TEST(only_a_subscript_with_a_negative_term_is_hidden_from_the_driver)
{
    Code code = code_create(test_scope);
    const Index *i = index_variable(&code, "i", (Range){0, 2});
    const Index *j = index_variable(&code, "j", (Range){-2, 0});
    ck_assert_str_eq(index_subscript(&code, index_affine(&code, 1, i, 2)), "i + 2");
    ck_assert_str_eq(index_subscript(&code, index_affine(&code, -1, i, 2)), "keep_int(i * -1 + 2)");
    ck_assert_str_eq(index_subscript(&code, index_affine(&code, 1, j, 2)), "keep_int(j + 2)");
}
