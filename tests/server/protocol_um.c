/* UM-Bridge. */
#include "tests/server/protocol.h"
#include "tests/support/test.h"

/* f = a^2 b and g = sum(a), with names that an adapter might have picked for itself. At a = [1, 2]
 * and b = 3: df/da = diag(2 a b) = diag(6, 12), df/db = a^2 = [1, 4], d2f/da2 = 2 b = 6 and
 * d2f/da db = 2 a = [2, 4]. */
#define CURVE                                                                                      \
    "{'inputs': {'sens': {'shape': [-1, 2]}, 'v\\'ec': {'shape': []}}, 'nodes': ["                 \
    "{'name': 'Grad', 'op': 'Square', 'inputs': ['sens']},"                                        \
    "{'name': 'Jvp', 'op': 'Mul', 'inputs': ['Grad', 'v\\'ec']},"                                  \
    "{'name': 'f', 'op': 'Reshape', 'inputs': ['Jvp'], 'attrs': {'shape': [-1]}},"                 \
    "{'name': 'g', 'op': 'Sum', 'inputs': ['sens']}], 'outputs': ['f', 'g']}"
#define AT(members) "{'name': 'curve', 'config': {}, 'input': [[1, 2], [3]], " members "}"
#define SUPPORT(evaluate, derivatives)                                                             \
    "{'support':{'Evaluate':" evaluate ",'Gradient':" derivatives ",'ApplyJacobian':" derivatives  \
    ",'ApplyHessian':" derivatives "}}"
#define TYPE(type) "{'error':{'type':'" type "','message':'"

// clang-format off
static const Dialogue ANSWERS[] = {
    {"/Info", NULL, 200, "{'protocolVersion':1.0,'models':['bools','curve','floats','ints','linear','pair','scaler','total']}"},
    {"/ModelInfo", "{'name': 'curve'}", 200, SUPPORT("true", "true")},
    {"/ModelInfo", "{'name': 'ints'}", 200, SUPPORT("true", "false")},
    {"/ModelInfo", "{'name': 'open'}", 200, SUPPORT("false", "false")},
    {"/InputSizes", "{'name': 'curve'}", 200, "{'inputSizes':[2,1]}"},
    {"/OutputSizes", "{'name': 'curve', 'config': {'level': [0]}}", 200, "{'outputSizes':[2,1]}"},
    {"/Evaluate", AT("'other': 0"), 200, "{'output':[[3.0,12.0],[3.0]]}"},
    {"/Evaluate", "{'input': [[0.25], [1.0, 2.0]], 'name': 'pair'}", 200, "{'output':[[0.5],[1]]}"},
    {"/Gradient", AT("'outWrt': 0, 'inWrt': 0, 'sens': [1, 10]"), 200, "{'output':[6.0,120.0]}"},
    {"/Gradient", AT("'outWrt': 0, 'inWrt': 1, 'sens': [1, 10]"), 200, "{'output':[41.0]}"},
    {"/Gradient", AT("'outWrt': 1, 'inWrt': 1, 'sens': [5]"), 200, "{'output':[0.0]}"},
    {"/Gradient", "{'name': 'scaler', 'input': [[1]], 'outWrt': 0, 'inWrt': 0, 'sens': [2]}", 200, "{'output':[6.0]}"},
    {"/ApplyJacobian", AT("'outWrt': 0, 'inWrt': 1, 'vec': [2]"), 200, "{'output':[2.0,8.0]}"},
    {"/ApplyJacobian", AT("'outWrt': 1, 'inWrt': 0, 'vec': [2, 5]"), 200, "{'output':[7.0]}"},
    {"/ApplyHessian", AT("'outWrt': 0, 'inWrt1': 0, 'inWrt2': 0, 'sens': [1, 10], 'vec': [2, 5]"), 200, "{'output':[12.0,300.0]}"},
    {"/ApplyHessian", AT("'outWrt': 0, 'inWrt1': 0, 'inWrt2': 1, 'sens': [1, 10], 'vec': [2]"), 200, "{'output':[4.0,80.0]}"},
    {"/ApplyHessian", AT("'outWrt': 0, 'inWrt1': 1, 'inWrt2': 0, 'sens': [1, 10], 'vec': [2, 5]"), 200, "{'output':[204.0]}"},
};

static const Dialogue REFUSALS[] = {
    {"/ModelInfo", "{'name': 'nope'}", 400, TYPE("ModelNotFound")},
    {"/Gradient", "{'name': 'nope'}", 400, TYPE("ModelNotFound")},
    {"/InputSizes", "{'name': 'broken'}", 400, TYPE("ModelNotFound")},
    {"/Gradient", "{'name': 'ints'}", 400, TYPE("UnsupportedFeature")},
    {"/Evaluate", "{'name': 'open'}", 400, TYPE("UnsupportedFeature")},
    {"/OutputSizes", "{'name': 'spectrum'}", 400, TYPE("UnsupportedFeature")},
    {"/TestShMem", "{'name': 'curve'}", 400, TYPE("UnsupportedFeature")},
    {"/Evaluate", NULL, 405, TYPE("InvalidInput")},
    {"/Evaluate", "", 400, TYPE("InvalidInput")},
    {"/Evaluate", "{'name': 'curve'}", 400, TYPE("InvalidInput") "input is missing'}}"},
    {"/Evaluate", "{'name': 'curve', 'input': [[1, 2]]}", 400, TYPE("InvalidInput") "input must hold 2"},
    {"/Evaluate", "{'name': 'curve', 'input': [[1, 2], [3], [4]]}", 400, TYPE("InvalidInput") "input must hold 2"},
    {"/Evaluate", "{'name': 'curve', 'input': [[1], [3]]}", 400, "must have 2 elements, not 1, at /input/0"},
    {"/Evaluate", "{'name': 'curve', 'input': [[1, 2], 3]}", 400, "a list of numbers"},
    {"/Gradient", AT("'outWrt': 2, 'inWrt': 0, 'sens': [1]"), 400, TYPE("InvalidInput") "outWrt must be from 0 to 1"},
    {"/Gradient", AT("'outWrt': 0, 'inWrt': -1, 'sens': [1, 1]"), 400, "inWrt must be a whole number"},
    {"/Gradient", AT("'outWrt': 0, 'inWrt': 0, 'sens': [1]"), 400, "at /sens"},
    {"/ApplyJacobian", AT("'outWrt': 0, 'inWrt': 0, 'vec': [1]"), 400, "at /vec"},
    {"/ApplyHessian", AT("'outWrt': 0, 'inWrt1': 0, 'sens': [1, 1], 'vec': [1]"), 400, "inWrt2 is missing"},
    {"/Gradient", "{'name': 'pair', 'input': [[1], [1, 2]], 'outWrt': 0, 'inWrt': 1, 'sens': [1]}", 400, "has no derivative"},
};
// clang-format on

static void serve(void)
{
    protocol_serve("");
    model_store("curve", CURVE);
    model_store("open", "{'inputs': {'x': {'shape': [1, -1]}}, 'outputs': ['x']}");
}

TEST(um_bridge_evaluates_and_differentiates_any_model)
{
    serve();
    EXPECT_DIALOGUES(ANSWERS);
}

TEST(um_bridge_checks_the_model_then_the_feature_then_the_input)
{
    serve();
    EXPECT_DIALOGUES(REFUSALS);
}
