/* Loops of graph models that are too long to unroll, that fail, or that are malformed. The recorded
 * cases of tests/differential have the converter's own forms. */
#include "tests/models/graph_text.h"

// clang-format off
#define ENTER(name, input, constant) NODE_WITH(name, "Enter", "'" input "'", "'frame_name': {'s': 'Zg=='}, 'is_constant': {'b': " constant "}")
#define VARIABLE(v, first, next) ENTER(v "/enter", first, "false") ", " NODE(v, "Merge", "'" v "/enter', '" v "/next'") ", " \
    NODE(v "/switch", "Switch", "'" v "', 'go'") ", " NODE(v "/next", "NextIteration", "'" next "'")
#define CONSTANTS NODE("zero", "Const", "") ", " NODE("one", "Const", "") ", " NODE("two", "Const", "") ", " NODE("n", "Const", "")
#define WEIGHTS(n) "'zero': " INT(0) ", 'one': " INT(1) ", 'two': " INT(2) ", 'n': " INT(n)
#define COUNTER VARIABLE("i", "zero", "i+1") ", " NODE("i+1", "AddV2", "'i/switch:1', 'one'") ", " NODE("i<n", "Less", "'i', 'n'")
#define CONDITION NODE("go", "LoopCond", "'i<n'")
#define EXIT NODE("y", "Exit", "'s/switch'")
#define Y_OF(nodes) "{'node': [" X ", " CONSTANTS ", " nodes "]}"

/* s starts as x, and `body` makes "new" of it in each of n steps. */
#define FRAME(body) Y_OF(COUNTER ", " CONDITION ", " VARIABLE("s", "x", "new") ", " EXIT ", " ENTER("x/enter", "x", "true") ", " body)
#define ADDS_X NODE("new", "AddV2", "'s/switch:1', 'x/enter'")

/* In even steps it adds x. In odd ones it stays. */
TEST(a_frame_with_a_branch_is_not_unrolled)
{
    load_on(NATIVE);
    write_model(FRAME(NODE("odd", "FloorMod", "'i/switch:1', 'two'") ", " NODE("even", "Equal", "'odd', 'zero'") ", "
                      NODE("gate", "Switch", "'s/switch:1', 'even'") ", " NODE("more", "AddV2", "'gate:1', 'x/enter'") ", "
                      NODE("new", "Merge", "'more', 'gate'")), WEIGHTS(300000));
    Model *model = load_written();
    expect_outputs(model, "'x': [1, 2]", "'y': [150001, 300002]");
    expect_gradients(model, "'x': [1, 2]", "y", "'x': [150001, 150001]");
    expect_outputs(model, "'x': [1, 2], 'n': " INT(3), "'y': [3, 6]");
    expect_outputs(model, "'x': [1, 2], 'n': " INT(0), "'y': [1, 2]");
}

#define ARGUMENTS NAMED("i") ", " NAMED("in") ", " NAMED("out")
#define TWICE(place) "'library': {'function': [" \
    FUNCTION("more", ARGUMENTS, NAMED("r"), NODE("n", "Const", "") ", " NODE("less", "Less", "'i', 'n'"), "'r': 'less:z:0'") ", " \
    FUNCTION("twice", ARGUMENTS, NAMED("a") ", " NAMED("b") ", " NAMED("c"), \
             NODE("one", "Const", "") ", " NODE("any", "Const", "") ", " \
             NODE("i+1", "AddV2", "'i', 'one'") ", " NODE("row", "TensorListGetItem", "'in', '" place "', 'any'") ", " \
             NODE("sum", "AddV2", "'row:item:0', 'row:item:0'") ", " NODE("set", "TensorListSetItem", "'out', 'i', 'sum:z:0'"), \
             "'a': 'i+1:z:0', 'b': 'in', 'c': 'set:output_handle:0'") "]}"
/* Repeats x n / 2 times, doubles each element in a step of its own, and sums them. */
#define MAP(place) "{'node': [" X ", " CONSTANTS ", " NODE("any", "Const", "") ", " NODE("half", "Const", "") ", " NODE("rows", "Tile", "'x', 'half'") ", " \
    NODE("in", "TensorListFromTensor", "'rows', 'any'") ", " NODE("out", "TensorListReserve", "'any', 'n'") ", " \
    NODE_WITH("map", "StatelessWhile", "'zero', 'in', 'out'", CALLEE("cond", "more") ", " CALLEE("body", "twice")) ", " \
    NODE("all", "TensorListStack", "'map:2', 'any'") ", " NODE("y", "Sum", "'all', 'zero'") "], " TWICE(place) "}"

TEST(a_while_that_fills_a_list_is_not_unrolled)
{
    load_on(NATIVE);
    write_model(MAP("i"), WEIGHTS(300000) ", 'any': " INT(-1) ", 'half': " INT([150000]));
    Model *model = load_written();
    expect_outputs(model, "'x': [1, 2]", "'y': 900000");
    expect_gradients(model, "'x': [1, 2]", "y", "'x': [300000, 300000]");
}

static void expect_run_error(const char *request, ErrorCode code, const char *part)
{
    Job *job = prepare_job(load_written(), request);
    if (!job->complete)
        run_together(&job, 1);
    ck_assert_int_eq(job->error.code, code);
    ck_assert_msg(strstr(job->error.message, part), "%s", job->error.message);
}

TEST(a_step_that_reads_outside_a_list_fails_the_request)
{
    write_model(MAP("i+1:z:0"), WEIGHTS(4) ", 'any': " INT(-1) ", 'half': " INT([2]));
    expect_run_error("{'inputs': {'x': [1, 2]}}", ERR_INVALID_VALUE, "outside an array of 4");
}

/* It goes on while the first element of s is positive. */
TEST(a_loop_without_an_end_fails_at_the_limit_of_steps)
{
    load_on(NATIVE);
    write_model(Y_OF(VARIABLE("s", "x", "new") ", " EXIT ", " ENTER("x/enter", "x", "true") ", " ADDS_X ", "
                     NODE("first", "Unpack", "'s'") ", " NODE("positive", "Greater", "'first', 'zero'") ", " NODE("go", "LoopCond", "'positive'")), WEIGHTS(0));
    expect_outputs(load_written(), "'x': [-1, 2]", "'y': [-1, 2]");
    expect_run_error("{'inputs': {'x': [1, 2]}}", ERR_INVALID_VALUE, "--max-steps");
}

TEST(malformed_loops_are_refused_by_name)
{
    static const char *const rows[][2] = {
        {FRAME(NODE("new", "Qr", "'s/switch:1'")), "the op Qr, in the node \"new\""},
        {FRAME(NODE("new", "AddV2", "'s/switch:1', 's/enter'")), "\"new\" reads an Enter that is not constant"},
        {FRAME(NODE("new", "AddV2", "'s/switch:1', 'i/next'")), "\"new\" reads a NextIteration"},
        {FRAME(NODE("new", "AddV2", "'s/switch:1', 'new'")), "cycle"},
        {FRAME(NODE("new", "Neg", "'x'")), "\"s\" reads a NextIteration of another frame"},
        {FRAME(ADDS_X ", " NODE("again", "LoopCond", "'i<n'")), "\"again\" is the second of its frame"},
        {FRAME(ADDS_X ", " NODE("z", "Exit", "'s/switch:1'")), "\"z\" must read the false side"},
        {FRAME(ADDS_X ", " NODE("z", "Exit", "'x'")), "\"z\" lies in no frame"},
        {FRAME(ADDS_X ", " NODE("z", "Enter", "'x'")), "\"z\" names no frame"},
        {FRAME(ADDS_X ", " ENTER("z", "s", "true")), "\"z\" enters its frame from another"},
        {FRAME(ADDS_X ", " NODE("z", "Merge", "'s', 's/next'")), "\"z\" must read one Enter and one NextIteration"},
        {Y_OF(NODE("y", "While", "'x'")), "no function"},
        {Y_OF(NODE("list", "TensorListFromTensor", "'x', 'zero'") ", " NODE("y", "Neg", "'list'")), "Neg of a tensor array or list"},
        {Y_OF(NODE("y", "TensorListLength", "'x'")), "must come from an array or a list"},
    };
    for (int i = 0; i < COUNT_OF(rows); i++) {
        write_model(rows[i][0], WEIGHTS(3));
        Error error;
        ck_assert_msg(!try_load(scratch_folder(), &error), "%s: it loads", rows[i][1]);
        EXPECT(strstr(error.message, rows[i][1]), "%s: %s", rows[i][1], error.message);
    }
}
// clang-format on
