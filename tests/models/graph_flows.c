/* Reads of a TensorArray that TensorFlow may run after a write which their flow does not come from.
 * tests/differential/tensorflow_flows.py has the chains of writes that tf.TensorArray builds. */
#include "tests/models/graph_text.h"

// clang-format off
#define CONSTANT(name) NODE(name, "Const", "")
#define WEIGHTS "'zero': " INT(0) ", 'one': " INT(1) ", 'two': " INT(2) ", 'both': " INT([0]) ", 'flow': 0"
#define ARRAY(name, size, grows) NODE_WITH(name, "TensorArrayV3", "'" size "'", "'dynamic_size': {'b': " grows "}, 'element_shape': {'shape': {'dim': [{'size': '2'}]}}")
#define FIXED ARRAY("a", "two", "false") ", "
#define GROWING ARRAY("a", "zero", "true") ", "
#define WRITE(name, place, flow) NODE(name, "TensorArrayWriteV3", "'a', '" place "', 'x', '" flow "'") ", "
#define READ(place, rest) NODE("y", "TensorArrayReadV3", "'a', '" place "', " rest)
#define SIZE(name, rest) NODE(name, "TensorArraySizeV3", "'a', " rest)
#define WITH_FUNCTIONS(nodes, functions) "{'node': [" X ", " CONSTANT("zero") ", " CONSTANT("one") ", " CONSTANT("two") ", " CONSTANT("both") ", " CONSTANT("flow") ", " \
    nodes "], 'library': {'function': [" functions "]}}"
#define GRAPH(nodes) WITH_FUNCTIONS(nodes, "")

#define ENTER(name, input, constant) NODE_WITH(name, "Enter", "'" input "'", "'frame_name': {'s': 'Zg=='}, 'is_constant': {'b': " constant "}") ", "
#define VARIABLE(v, first, next) ENTER(v "/enter", first, "false") NODE(v, "Merge", "'" v "/enter', '" v "/next'") ", " \
    NODE(v "/switch", "Switch", "'" v "', 'go'") ", " NODE(v "/next", "NextIteration", next) ", "
/* Two steps, each of which waits for its write "w". The flow f starts as the array's, and leaves as "last". */
#define LOOP(place, flow, next) VARIABLE("i", "zero", "'i+1', '^w'") VARIABLE("f", "a:1", "'" next "'") ENTER("same", "a:1", "true") \
    NODE("i+1", "AddV2", "'i/switch:1', 'one'") ", " NODE("i<2", "Less", "'i', 'two'") ", " NODE("go", "LoopCond", "'i<2'") ", " \
    WRITE("w", place, flow) NODE("last", "Exit", "'f/switch'") ", "
/* "w" runs if 0 < 1, and "either" is `taken` then. */
#define BRANCH(flow, taken) NODE("p", "Less", "'zero', 'one'") ", " NODE("s", "Switch", "'a:1', 'p'") ", " NODE("t", "Switch", "'a:1', 'p'") ", " \
    WRITE("w", "zero", flow) NODE("either", "Merge", "'t', " taken) ", "
#define WRITER FUNCTION("writer", NAMED("h") ", " NAMED("i") ", " NAMED("v") ", " NAMED("f"), NAMED("r"), \
    NODE("w", "TensorArrayWriteV3", "'h', 'i', 'v', 'f'") ", " NODE("old", "Identity", "'f', '^w'"), "'r': 'old:output:0'")

#define UNSEEN_ITEM "\"y\": an item may have been set"
#define UNSEEN_GROWTH "\"y\": the array may have grown"
#define MISMATCHED "\"a\": its handle and its flow must go together"

static const char *const REFUSED[][2] = {
    {GRAPH(FIXED WRITE("w", "zero", "a:1") READ("zero", "'a:1', '^w'")), UNSEEN_ITEM},
    {GRAPH(FIXED WRITE("w", "zero", "a:1") NODE("wait", "NoOp", "'^w'") ", " NODE("y", "TensorArrayGatherV3", "'a', 'both', 'a:1', '^wait'")), UNSEEN_ITEM},
    {GRAPH(FIXED WRITE("v", "zero", "a:1") WRITE("w", "one", "a:1") READ("zero", "'w', '^v'")), UNSEEN_ITEM},
    {GRAPH(FIXED WRITE("w", "zero", "a:1") SIZE("n", "'w'") ", " NODE("i", "Sub", "'n', 'two'") ", " READ("i", "'a:1'")), UNSEEN_ITEM},
    {GRAPH(GROWING WRITE("w", "zero", "a:1") SIZE("y", "'a:1', '^w'")), UNSEEN_GROWTH},
    {GRAPH(GROWING WRITE("v", "zero", "a:1") WRITE("w", "one", "v") NODE("y", "TensorArrayConcatV3", "'a', 'v', '^w'")), UNSEEN_GROWTH},
    {GRAPH(GROWING NODE("w", "TensorArrayWriteV2", "'a', 'zero', 'x', 'a:1'") ", " SIZE("y", "'a:1', '^w'")), UNSEEN_GROWTH},
    {GRAPH(FIXED LOOP("i/switch:1", "f/switch:1", "f/switch:1") READ("zero", "'last'")), UNSEEN_ITEM},
    {GRAPH(FIXED LOOP("i/switch:1", "same", "w") READ("zero", "'last'")), UNSEEN_ITEM},
    {GRAPH(FIXED LOOP("i/switch:1", "f/switch:1", "w") READ("zero", "'a:1', '^last'")), UNSEEN_ITEM},
    {GRAPH(FIXED BRANCH("s:1", "'t:1', '^w'") READ("zero", "'either'")), UNSEEN_ITEM},
    {GRAPH(FIXED BRANCH("a:1", "'t:1'") READ("zero", "'s:1', '^w'")), UNSEEN_ITEM},
    {WITH_FUNCTIONS(FIXED NODE_WITH("call", "StatefulPartitionedCall", "'a', 'zero', 'x', 'a:1'", CALLEE("f", "writer")) ", " READ("zero", "'call'"), WRITER), UNSEEN_ITEM},
    {GRAPH(FIXED WRITE("w", "zero", "flow") READ("zero", "'a:1', '^w'")), MISMATCHED},
    {GRAPH(FIXED ARRAY("b", "two", "false") ", " WRITE("w", "zero", "a:1") NODE("y", "TensorArrayReadV3", "'b', 'zero', 'w'")), "its handle and its flow"},
};

static const char *const ANSWERED[][2] = {
    {GRAPH(FIXED WRITE("w", "zero", "a:1") READ("one", "'w'")), "'y': [0, 0]"},
    {GRAPH(FIXED WRITE("v", "zero", "a:1") WRITE("w", "one", "v") READ("zero", "'v', '^w'")), "'y': [1, 2]"},
    {GRAPH(FIXED WRITE("w", "zero", "a:1") SIZE("y", "'a:1', '^w'")), "'y': " INT(2)},
    {GRAPH(GROWING SIZE("n", "'f/switch:1'") ", " LOOP("n", "f/switch:1", "w") SIZE("y", "'last'")), "'y': " INT(2)},
    {GRAPH(GROWING BRANCH("s:1", "'w'") SIZE("y", "'either'")), "'y': " INT(1)},
};
// clang-format on

/* Without a signature, a write whose flow nothing reads would be one of the outputs. */
static void write_graph(const char *graph)
{
    write_model(FORMAT("%s, 'signature': {'outputs': {'y': {'name': 'y'}}}", graph), WEIGHTS);
}

TEST_EACH(a_read_that_could_miss_a_write_is_refused_by_name, COUNT_OF(REFUSED))
{
    write_graph(REFUSED[row][0]);
    Error error = {0};
    Model *model = try_load(scratch_folder(), &error);
    if (model) {
        Job *job = prepare_job(model, "{'inputs': {'x': [1, 2]}, 'outputs': ['y']}");
        if (!job->complete)
            run_together(&job, 1);
        error = job->error;
    }
    ck_assert_msg(strstr(error.message, REFUSED[row][1]), "the error is \"%s\"", error.message);
}

TEST_EACH(a_read_that_no_other_write_can_change_is_answered, COUNT_OF(ANSWERED))
{
    load_on(NATIVE);
    write_graph(ANSWERED[row][0]);
    expect_outputs(load_written(), "'x': [1, 2]", ANSWERED[row][1]);
}
