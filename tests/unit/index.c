/* Symbolic indices, against the same arithmetic on plain integers. */
#include "engine/compile/emit/index.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

enum { ARGUMENTS = 3, STEPS = 12 };

static int64_t value_of(const Listing *listing, Ref ref, const int64_t *given)
{
    const Instruction *x = &listing->instructions.at[ref];
    int64_t in[3] = {0, 0, 1};
    for (int i = 0; i < 3; i++)
        in[i] = x->in[i] ? value_of(listing, x->in[i], given) : in[i];
    switch (x->action) {
    case DO_ARGUMENT:
        return given[x->variant];
    case DO_PARAMETER:
        return listing->parameters.at[x->detail];
    case DO_TERM:
        return in[0] + in[1] * in[2];
    case DO_QUOTIENT:
        return (uint32_t)in[0] / MAX(in[1], 1);
    case DO_REST:
        return (uint32_t)in[0] % MAX(in[1], 1);
    default:
        return x->action == DO_NAME ? in[0] : x->detail;
    }
}

static Code new_code(Scope *scope, bool any_size)
{
    Listing listing = listing_create(scope, any_size);
    return code_create(scope_copy(scope, &listing, sizeof listing));
}

static const Index *argument(Code *code, int number, Range range)
{
    return index_variable(
        code, listing_add(code->listing, (Instruction){DO_ARGUMENT, .variant = number}), range);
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

static void check_index(const int64_t *given, Code *code, Tracked tracked, int trial)
{
    int64_t value = value_of(code->listing, index_value(code, tracked.index), given);
    Range range = index_range(tracked.index);
    int lane = index_lane(tracked.index);
    EXPECT(value == tracked.value, "trial %d: %ld, wanted %ld", trial, (long)value,
           (long)tracked.value);
    EXPECT(value >= range.least && value <= range.greatest, "trial %d: its range", trial);
    EXPECT(lane < 0 || lane == (value & 3), "trial %d: its lane", trial);
}

/* For exact sizes, and for any size with vectors or with a lane. */
TEST_EACH(simplified_indices_keep_their_values_ranges_and_lanes, 3)
{
    for (int trial = 0; trial < 10000; trial++) {
        Scope *scope = scope_child(test_scope);
        Code code = new_code(scope, row);
        int64_t given[ARGUMENTS];
        Tracked made[STEPS];
        for (int i = 0; i < ARGUMENTS; i++) {
            int greatest = random_int(0, 1 << random_int(1, 6));
            given[i] = made[i].value = random_int(0, greatest);
            made[i].index = argument(&code, i, (Range){0, greatest});
        }
        code.vectors = row == 1;
        code.lane = row == 2 ? made[ARGUMENTS - 1].index : NULL;
        for (int i = ARGUMENTS; i < STEPS; i++) {
            Tracked a = made[random_int(i - 2, i - 1)];
            made[i] = random_step(&code, a, made[random_int(0, i - 1)]);
            /* Larger ones may wrap by design. */
            if (index_range(made[i].index).greatest - index_range(made[i].index).least > 1 << 26)
                made[i] = made[0];
            check_index(given, &code, made[i], trial);
        }
        scope_free(scope);
    }
}

TEST(unravelling_and_ravelling_cancel_without_a_division)
{
    Code code = new_code(test_scope, false);
    Shape shape = SHAPE(1, 3, 5, 1, 7);
    const Index *position = argument(&code, 0, (Range){0, 104}), *axes[MAX_AXES];
    index_unravel(&code, position, &shape, axes);
    for (int axis = 0; axis < shape.rank; axis++)
        ck_assert(index_within(axes[axis], shape.dim[axis]));
    ck_assert_ptr_eq(index_ravel(&code, axes, &shape), position);
    ck_assert_int_eq(code.listing->instructions.count, 2);
}

TEST(a_lane_stays_known_through_a_division_by_a_multiple_of_four)
{
    Code code = new_code(test_scope, false);
    const Index *item = argument(&code, 0, (Range){0, 99});
    ck_assert_int_eq(index_lane(index_divide(&code, index_affine(&code, 4, item, 1), 12).rest), 1);
    ck_assert_int_eq(index_lane(item), -1);
}

TEST(only_a_subscript_with_a_negative_term_is_hidden_from_the_driver)
{
    Code code = new_code(test_scope, false);
    const Index *i = argument(&code, 0, (Range){0, 2});
    const Index *j = argument(&code, 0, (Range){-2, 0});
    const Index *sums[] = {index_affine(&code, 1, i, 2), index_affine(&code, -1, i, 2),
                           index_affine(&code, 1, j, 2)};
    for (int k = 0; k < COUNT_OF(sums); k++) {
        Ref subscript = index_subscript(&code, sums[k]);
        ck_assert_int_eq(code.listing->instructions.at[subscript].action,
                         k ? DO_EXPRESSION : DO_TERM);
    }
}
