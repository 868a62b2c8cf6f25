/* The Open Inference Protocol, in JSON. */
#include "tests/server/protocol.h"
#include "tests/support/test.h"

#define INFER(model) "/v2/models/" model "/infer"
#define REPOSITORY(model, verb) "/v2/repository/models/" model "/" verb
#define X(datatype, shape, data)                                                                   \
    "{'name': 'x', 'datatype': '" datatype "', 'shape': " shape ", 'data': " data "}"
#define ONLY(input) "{'inputs': [" input "]}"
#define ROW X("FP32", "[1, 2]", "[1, 1]")
#define ROW_WITH(members) "{'inputs': [" ROW "], " members "}"
#define Y(model, datatype, shape, data)                                                            \
    "{'model_name':'" model "','model_version':'1','outputs':[{'name':'y','datatype':'" datatype   \
    "','shape':" shape ",'data':" data "}]}"

// clang-format off
static const Dialogue DESCRIPTIONS[] = {
    {"/v2/health/live", NULL, 200, "{'live':true}"},
    {"/v2/health/ready", NULL, 503, "failed to load"},
    {"/v2/models/scaler/versions/1/ready", NULL, 200, "{'name':'scaler','ready':true}"},
    {"/v2/models/scaler", NULL, 200,
     "{'name':'scaler','versions':['1','3'],'platform':'tfjs_graph',"
     "'inputs':[{'name':'in','datatype':'FP32','shape':[-1]}],'outputs':[{'name':'out','datatype':'FP32','shape':[-1]}]}"},
    {"/v2/models/linear/config", NULL, 200,
     "{'name':'linear','platform':'gradserve_graph','backend':'gradserve','max_batch_size':1073741824,"
     "'input':[{'name':'x','format':'FORMAT_NONE','data_type':'TYPE_FP32','dims':[2]}],"
     "'output':[{'name':'y','data_type':'TYPE_FP32','dims':[2]}]}"},
    {"/v2/models/total/config", NULL, 200,
     "{'name':'total','platform':'gradserve_graph','backend':'gradserve','max_batch_size':0,"
     "'input':[{'name':'x','format':'FORMAT_NONE','data_type':'TYPE_FP32','dims':[-1]}],"
     "'output':[{'name':'y','data_type':'TYPE_FP32','dims':[]}]}"},
    {"/v2/models/nope/ready", NULL, 400, "{'error':'Request for unknown model"},
    {"/v2/models/broken/ready", NULL, 400, "did not load"},
    {"/v2/models/scaler/versions/2", NULL, 404, "{'error':'Request for unknown model"},
    {"/v2/models/nope/stats", NULL, 404, "{'error':'Request for unknown model"},
    {"/v2/logging", NULL, 404, "/v1/run'}"},
    {INFER("linear"), NULL, 405, "takes POST, not GET'}"},
};

static const Dialogue INFERENCES[] = {
    {INFER("linear"), ONLY(ROW), 200, Y("linear", "FP32", "[1, 2]", "[14.0,26.0]")},
    {INFER("linear"), ONLY(X("UINT8", "[2, 2]", "[[1, 1], [255, 0]]")), 200, Y("linear", "FP32", "[2, 2]", "[14.0,26.0,265.0,530.0]")},
    {INFER("linear"), ONLY(X("FP64", "[0, 2]", "[]")), 200, Y("linear", "FP32", "[0, 2]", "[]")},
    {INFER("total"), ONLY(X("FP16", "[2]", "[1, 0.5]")), 200, Y("total", "FP32", "[]", "[1.5]")},
    {INFER("floats"), ONLY(X("FP32", "[2]", "[NaN, '-Infinity']")), 200, Y("floats", "FP32", "[2]", "[NaN,-Infinity]")},
    {INFER("ints"), ONLY(X("INT64", "[1]", "[16777217]")), 200, Y("ints", "INT32", "[1]", "[16777217]")},
    {INFER("pair"),
     "{'id': 'a\\'b', 'outputs': [{'name': 'rising'}], 'parameters': {'priority': 1, 'timeout': 60000000},"
     "'inputs': [{'data': [1, 2], 'shape': [1, 2], 'datatype': 'INT32', 'name': 'n', 'parameters': null},"
     "{'name': 'a', 'datatype': 'FP32', 'shape': [1], 'data': [1]}]}", 200,
     "{'id':'a\\'b','model_name':'pair','model_version':'1','outputs':[{'name':'rising','datatype':'BOOL','shape':[1],'data':[true]}]}"},
    {INFER("scaler"), ONLY(X("FP32", "[1]", "[2]")), 200,
     "{'model_name':'scaler','model_version':'3','outputs':[{'name':'out','datatype':'FP32','shape':[1],'data':[6.0]}]}"},
    {INFER("floats"),
     "{'inputs': [" X("FP32", "[4]", "[NaN, 1, 2.5, 1]") "], 'outputs': [{'name': 'y', 'parameters': {'classification': 9}}]}", 200,
     Y("floats", "BYTES", "[4]", "['2.5:2','1.0:1','1.0:3','NaN:0']")},
    {INFER("named"),
     "{'inputs': [" X("FP32", "[2, 2]", "[1, 1, -20, 0]") "], 'outputs': [{'name': 'y', 'parameters': {'classification': 1}}]}", 200,
     Y("named", "BYTES", "[2, 1]", "['26.0:1:dog','-10.0:0:cat']")},
};

static const Dialogue REFUSALS[] = {
    {INFER("nope"), ONLY(ROW), 404, "{'error':'Request for unknown model"},
    {INFER("linear"), "", 400, "an empty body"},
    {INFER("linear"), "{}", 400, "needs the input"},
    {INFER("linear"), "{'inputs': {}}", 400, "must be an array"},
    {INFER("linear"), ONLY(ROW "," ROW), 400, "twice"},
    {INFER("pair"), ONLY(ROW), 400, "has no input"},
    {INFER("linear"), ONLY("{'name': 'x', 'shape': [1, 2], 'data': [1, 1]}"), 400, "datatype is missing"},
    {INFER("linear"), ONLY("{'name': 'x', 'datatype': 'FP32', 'data': [1, 1]}"), 400, "shape is missing"},
    {INFER("linear"), ONLY("{'name': 'x', 'datatype': 'FP32', 'shape': [1, 2]}"), 400, "exactly one of"},
    {INFER("linear"), ONLY("{'name': 'x', 'datatype': 'FP32', 'parameters': {'shared_memory_region': 'r'}}"), 400, "shared memory"},
    {INFER("linear"), ONLY(X("FP32", "[1, 2]", "[1]")), 400, "do not fit the shape"},
    {INFER("linear"), ONLY(X("FP32", "[-1, 2]", "[1, 1]")), 400, "cannot hold -1"},
    {INFER("linear"), ONLY(X("FP32", "[2]", "[1, 1]")), 400, "not [2]"},
    {INFER("floats"), ONLY(X("FP32", "[1]", "1")), 400, "must be an array"},
    {INFER("floats"), ONLY(X("BYTES", "[1]", "['a']")), 400, "no batch of images"},
    {INFER("floats"), ONLY(X("FP8", "[1]", "[1]")), 400, "is not one of"},
    {INFER("floats"), ONLY(X("FP64", "[1]", "[1e39]")), 400, "cannot hold 1e39, at /inputs/0/data/0"},
    {INFER("floats"), ONLY(X("FP16", "[1]", "[70000]")), 400, "float16 cannot hold"},
    {INFER("ints"), ONLY(X("UINT8", "[2]", "[0, 256]")), 400, "uint8 cannot hold 256, at /inputs/0/data/1"},
    {INFER("ints"), ONLY(X("UINT64", "[1]", "[-1]")), 400, "cannot hold -1"},
    {INFER("ints"), ONLY(X("INT64", "[1]", "[2147483648]")), 400, "cannot hold"},
    {INFER("ints"), ONLY(X("FP32", "[1]", "[1]")), 400, "is int32, not float32"},
    {INFER("spectrum"), ONLY(X("FP32", "[1]", "[1]")), 400, "complex64"},
    {INFER("linear"), ROW_WITH("'id': 1"), 400, "must be a string"},
    {INFER("linear"), ROW_WITH("'outputs': [{'name': 'p'}]"), 400, "has no output"},
    {INFER("linear"), ROW_WITH("'outputs': [{'name': 'y'}, {'name': 'y'}]"), 400, "twice"},
    {INFER("linear"), ROW_WITH("'outputs': [{'name': 'y', 'parameters': {'shared_memory_region': 'r'}}]"), 400, "shared memory"},
    {INFER("linear"), ROW_WITH("'parameters': {'binary_data_output': 1}"), 400, "true or false"},
    {INFER("linear"), ROW_WITH("'parameters': {'mine': []}"), 400, "must be a string, a number"},
    {INFER("linear"), ROW_WITH("'parameters': {'timeout': 1}"), 504, ""},
};

static const Dialogue LOADS[] = {
    {"/v2/repository/index", "", 200,
     "[{'name':'m','version':'1','state':'READY','reason':''}]"},
    {REPOSITORY("m", "unload"), "{'parameters':{'unload_dependents':false}}", 200, "{}"},
    {"/v2/repository/index", "{}", 200, "[{'name':'m','version':'1','state':'UNAVAILABLE','reason':'unloaded'}]"},
    {"/v2/repository/index", "{'ready': true}", 200, "[]"},
    {"/v2/models/m/ready", NULL, 400, "not loaded"},
    {INFER("m"), ONLY(ROW), 404, "not loaded"},
    {REPOSITORY("m", "load"), "{'parameters': {'config': '{}', 'file:1/model.json': 'e30='}}", 400, "file:"},
    {REPOSITORY("m", "load"), "{'parameters': {'config': '{}'}}", 400, "no config"},
    {REPOSITORY("m", "load"), "[]", 400, "an object"},
    {REPOSITORY("m", "load"), "{}", 200, "{}"},
    {INFER("m"), ONLY(ROW), 200, Y("m", "FP32", "[1, 2]", "[14.0,26.0]")},
    {REPOSITORY("nope", "load"), "", 404, "unknown model"},
    {REPOSITORY("..", "load"), "", 404, "unknown model"},
    {REPOSITORY("nope", "unload"), "", 404, "unknown model"},
};
// clang-format on

TEST(oip_describes_the_server_and_its_models)
{
    protocol_serve("");
    EXPECT_DIALOGUES(DESCRIPTIONS);
    expect_json(get("/v2"), "extensions/0", "'binary_tensor_data'");
    expect_reply("load", http("POST " REPOSITORY("broken", "load"), "", ""), 400, "did not load");
}

TEST(only_the_oip_probes_need_no_key)
{
    shelf_serve("--api-key secret");
    expect_dialogues(DESCRIPTIONS, 1);
    expect_reply("ready", get("/v2/health/ready"), 200, "{'live':true,'ready':true}");
    expect_reply("metadata", http("GET /v2", "", ""), 401, "Bearer KEY");
    expect_reply("load", http("POST " REPOSITORY("m", "load"), "", ""), 401, "Bearer KEY");
    expect_reply("info", http("GET /Info", "", ""), 401, "{'error':{'type':");
}

TEST(infer_takes_and_gives_json_tensors)
{
    protocol_serve("");
    model_store("named", "{'base': 'linear', 'labels': ['cat', 'dog']}");
    EXPECT_DIALOGUES(INFERENCES);
}

TEST(infer_refuses_what_it_cannot_honour)
{
    protocol_serve("");
    EXPECT_DIALOGUES(REFUSALS);
}

TEST(the_repository_unloads_and_loads)
{
    shelf_serve("");
    model_store("m", LINEAR);
    EXPECT_DIALOGUES(LOADS);
}

TEST(statistics_count_rows_successes_and_failures)
{
    shelf_serve("");
    model_store("m", LINEAR);
    model_store("unused", LINEAR);
    http("POST " INFER("m"), "", ONLY(ROW));
    http("POST " INFER("m"), "", ONLY(X("FP32", "[2, 2]", "[1, 2, 3, 4]")));
    http("POST " INFER("m"), "", "{}");
    Response one = get("/v2/models/m/versions/1/stats");
    ck_assert_int_eq(cJSON_GetArraySize(member(one, "model_stats")), 1);
    expect_json(one, "model_stats/0/inference_count", "3");
    expect_json(one, "model_stats/0/execution_count", "2");
    expect_json(one, "model_stats/0/inference_stats/fail/count", "1");
    ck_assert_int_gt(member_int(one, "model_stats/0/inference_stats/compute_infer/ns"), 0);
    ck_assert_double_gt(member(one, "model_stats/0/last_inference")->valuedouble, 1e12);
    expect_json(get("/v2/models/stats"), "model_stats/1/inference_count", "0");
}
